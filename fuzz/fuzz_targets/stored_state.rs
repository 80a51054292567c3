#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cupel_fuzz::stored_state(bytes);
});
