//! Links the binary at a fixed address. Relocating its tables would take over a millisecond at each start,
//! and each sandbox starts it again.
#![expect(clippy::disallowed_methods, reason = "a build script hears from Cargo through its environment")]

fn main() {
    let setting = |name| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    // A static link has another flag for this, which only rustc can leave out; see `packaging/build`.
    if setting("OS") == "linux" && !setting("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
