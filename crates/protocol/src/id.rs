use std::fmt;

/// A 128-bit hash that names a file, a folder, a digest or a stored object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub [u8; Id::LEN]);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("an id has {expected} bytes, not {0}", expected = Id::LEN)]
pub struct BadId(usize);

impl Id {
    pub const LEN: usize = 16;

    pub fn to_vec(self) -> Vec<u8> {
        self.0.to_vec()
    }
}

impl From<blake3::Hash> for Id {
    fn from(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|position| hash.as_bytes()[position]))
    }
}

impl TryFrom<&[u8]> for Id {
    type Error = BadId;

    fn try_from(bytes: &[u8]) -> Result<Self, BadId> {
        bytes.try_into().map(Self).map_err(|_| BadId(bytes.len()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
