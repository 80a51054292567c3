//! Checksums of downloads, written as SHA-256 in hex or as Subresource Integrity.

use std::fmt;
use std::io::{self, Read};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use cupel_base::{Error, Result};
use sha2::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

const ALGORITHMS: [(Algorithm, &str, usize); 4] = [
    (Algorithm::Sha1, "sha1", 20),
    (Algorithm::Sha256, "sha256", 32),
    (Algorithm::Sha384, "sha384", 48),
    (Algorithm::Sha512, "sha512", 64),
];

impl Algorithm {
    pub fn name(self) -> &'static str {
        ALGORITHMS[self as usize].1
    }
}

#[derive(Clone, Debug)]
pub struct Checksum {
    pub algorithm: Algorithm,
    bytes: Vec<u8>,
    /// Messages show a sum the way the user wrote theirs.
    as_integrity: bool,
}

impl Checksum {
    /// Reads the pair of arguments that every download takes; both may be empty.
    pub fn from_arguments(sha256: &str, integrity: &str) -> Result<Option<Checksum>> {
        match (sha256, integrity) {
            ("", "") => Ok(None),
            (_, "") => Checksum::from_sha256(sha256).map(Some),
            ("", _) => Checksum::from_integrity(integrity).map(Some),
            _ => Err(Error::new("both `sha256` and `integrity` are given").help("keep one of them")),
        }
    }

    pub fn from_sha256(text: &str) -> Result<Checksum> {
        let bytes = hex::decode(text).ok().filter(|bytes| bytes.len() == 32).ok_or_else(|| {
            Error::new(format!("`{text}` is not a SHA-256 checksum"))
                .help("write the 64 digits that `sha256sum` prints")
        })?;
        Ok(Checksum { algorithm: Algorithm::Sha256, bytes, as_integrity: false })
    }

    pub fn from_integrity(text: &str) -> Result<Checksum> {
        let parsed = text.split_once('-').and_then(|(name, encoded)| {
            let &(algorithm, _, length) = ALGORITHMS.iter().find(|entry| entry.1 == name)?;
            let bytes = STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() == length)?;
            Some(Checksum { algorithm, bytes, as_integrity: true })
        });
        parsed.ok_or_else(|| {
            Error::new(format!("`{text}` is not an integrity checksum"))
                .help("write `sha256-`, `sha384-`, `sha512-` or `sha1-`, then the digest in Base64")
        })
    }

    pub fn sha256_of(bytes: &[u8]) -> Checksum {
        Checksum { algorithm: Algorithm::Sha256, bytes: sha2::Sha256::digest(bytes).to_vec(), as_integrity: false }
    }

    pub fn compute(algorithm: Algorithm, reader: impl Read) -> io::Result<Checksum> {
        let bytes = match algorithm {
            Algorithm::Sha1 => hash::<sha1::Sha1>(reader),
            Algorithm::Sha256 => hash::<sha2::Sha256>(reader),
            Algorithm::Sha384 => hash::<sha2::Sha384>(reader),
            Algorithm::Sha512 => hash::<sha2::Sha512>(reader),
        }?;
        Ok(Checksum { algorithm, bytes, as_integrity: false })
    }

    /// The sum of `reader` if it differs from this one, in the same notation.
    pub fn mismatch(&self, reader: impl Read) -> io::Result<Option<Checksum>> {
        let actual = Checksum::compute(self.algorithm, reader)?;
        Ok((actual.bytes != self.bytes).then_some(Checksum { as_integrity: self.as_integrity, ..actual }))
    }

    pub fn hex(&self) -> String {
        hex::encode(&self.bytes)
    }

    pub fn integrity(&self) -> String {
        format!("{}-{}", self.algorithm.name(), STANDARD.encode(&self.bytes))
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&if self.as_integrity { self.integrity() } else { self.hex() })
    }
}

fn hash<D: Digest>(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut hasher = D::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().to_vec()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_is_shown_in_the_users_notation() {
        let empty = Checksum::from_integrity("sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=").unwrap();
        assert!(empty.mismatch(&b""[..]).unwrap().is_none());
        let actual = empty.mismatch(&b"abc"[..]).unwrap().unwrap();
        assert_eq!(actual.to_string(), "sha256-ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=");
        assert!(Checksum::from_integrity("sha512-47DEQpj8").is_err());
        assert!(Checksum::from_sha256("abc").is_err());
    }
}
