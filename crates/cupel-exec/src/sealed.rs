//! The envelope of every stored file: a fingerprint of the format's name and the body, then the body in postcard.

use cupel_base::Fingerprint;
use serde::{Deserialize, Serialize};

const HEADER: usize = size_of::<Fingerprint>();

fn checksum(format: &str, body: &[u8]) -> Fingerprint {
    Fingerprint::of(&(format, Fingerprint::of_bytes(body)))
}

/// `format` names the kind of file and its version.
pub fn seal(format: &str, value: &impl Serialize) -> Vec<u8> {
    // What cannot be encoded becomes a file that does not open.
    let Ok(mut bytes) = postcard::to_extend(value, vec![0; HEADER]) else { return Vec::new() };
    let checksum = checksum(format, &bytes[HEADER..]);
    bytes[..HEADER].copy_from_slice(&checksum.0);
    bytes
}

/// `None` if the bytes are damaged or of another format.
pub fn open<'a, T: Deserialize<'a>>(format: &str, bytes: &'a [u8]) -> Option<T> {
    let (header, body) = bytes.split_at_checked(HEADER)?;
    (header == checksum(format, body).0).then(|| postcard::from_bytes(body).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_any_damage() {
        let bytes = seal("list 1", &vec![1u8, 2, 3]);
        assert_eq!(open("list 1", &bytes), Some(vec![1u8, 2, 3]));
        assert_eq!(open::<Vec<u8>>("list 2", &bytes), None);
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert_eq!(open::<Vec<u8>>("list 1", &flipped), None);
            assert_eq!(open::<Vec<u8>>("list 1", &bytes[..at]), None);
        }
    }
}
