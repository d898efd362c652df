//! Authenticated encryption of stored objects.
//!
//! A sealed object is its format version (two bytes, big-endian), a random 24-byte nonce and the
//! XChaCha20-Poly1305 ciphertext. The version and the object's name are authenticated, so an
//! object that was moved or relabelled does not open.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};

const NONCE_LEN: usize = 24;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OpenError {
    #[error("it is damaged, or was sealed under another name or key")]
    Damaged,
    #[error("it has format version {0}, which this ibeam does not know; upgrade ibeam")]
    UnknownVersion(u16),
}

pub struct Sealer(XChaCha20Poly1305);

impl Sealer {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(key.into()))
    }

    pub fn seal(&self, name: &str, version: u16, plain: &[u8]) -> std::io::Result<Vec<u8>> {
        let version = version.to_be_bytes();
        let nonce = crate::keys::random::<NONCE_LEN>()?;
        let aad = [version.as_slice(), name.as_bytes()].concat();
        let cipher = self
            .0
            .encrypt(&nonce.into(), Payload { msg: plain, aad: &aad })
            .map_err(|_| std::io::Error::other("the object is too large to seal"))?;
        Ok([version.as_slice(), &nonce, &cipher].concat())
    }

    /// Authenticates first, so that a flipped bit in the version reads as damage.
    pub fn open(&self, name: &str, version: u16, sealed: &[u8]) -> Result<Vec<u8>, OpenError> {
        let (found, rest) = sealed.split_first_chunk::<2>().ok_or(OpenError::Damaged)?;
        let (nonce, cipher) = rest.split_first_chunk::<NONCE_LEN>().ok_or(OpenError::Damaged)?;
        let aad = [found.as_slice(), name.as_bytes()].concat();
        let plain = self
            .0
            .decrypt(nonce.into(), Payload { msg: cipher, aad: &aad })
            .map_err(|_| OpenError::Damaged)?;
        match u16::from_be_bytes(*found) {
            found if found == version => Ok(plain),
            found => Err(OpenError::UnknownVersion(found)),
        }
    }
}
