//! The root key and the subkeys made from it.
//!
//! Only an [`IndexKey`] ever leaves a client. No key implements `Debug`, so none can be logged by
//! accident. The derivation contexts are part of the stored format: changing one orphans indexes.

use std::str::FromStr;

use zeroize::Zeroizing;

use crate::Id;

type Secret = Zeroizing<[u8; 32]>;

const EXPORT_PREFIX: &str = "ibeam-key-1-";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("this is not an ibeam key; use the whole line that `ibeam key export` prints")]
pub struct BadKey;

pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}

fn derive(context: &str, parts: &[&[u8]]) -> Secret {
    Zeroizing::new(*hash_parts(blake3::Hasher::new_derive_key(context), parts).as_bytes())
}

/// Lengths go in too, so that moving a byte between parts changes the hash.
fn hash_parts(mut hasher: blake3::Hasher, parts: &[&[u8]]) -> blake3::Hash {
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize()
}

/// Made on the user's device, and shared with a team only on purpose.
#[derive(Clone)]
pub struct RootKey(Secret);

impl RootKey {
    pub fn generate() -> std::io::Result<Self> {
        random().map(Self::from_bytes)
    }

    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    pub fn export(&self) -> String {
        format!("{EXPORT_PREFIX}{}", hex::encode(self.0.as_slice()))
    }

    /// A public name for this key.
    pub fn id(&self) -> Id {
        blake3::keyed_hash(&self.0, b"key id").into()
    }

    /// Seals background runs. The server never gets it.
    pub fn run_sealer(&self) -> crate::seal::Sealer {
        crate::seal::Sealer::new(&derive("ibeam 1 background", &[self.0.as_slice()]))
    }

    /// The subkeys of the repository that `identity` names, such as by its root commit.
    pub fn repository(&self, identity: &[u8]) -> RepositoryKeys {
        let parts = [self.0.as_slice(), identity];
        RepositoryKeys {
            index: IndexKey { key_id: self.id(), secret: derive("ibeam 1 index", &parts) },
            client: ClientKey(derive("ibeam 1 client", &parts)),
        }
    }
}

impl FromStr for RootKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let digits = text.trim().strip_prefix(EXPORT_PREFIX).ok_or(BadKey)?;
        let mut secret = Secret::default();
        hex::decode_to_slice(digits, secret.as_mut_slice()).map_err(|_| BadKey)?;
        Ok(Self(secret))
    }
}

#[derive(Clone)]
pub struct RepositoryKeys {
    pub index: IndexKey,
    pub client: ClientKey,
}

/// Hashes names, contents and secrets. The server never gets it, so it can't test a guess at one.
#[derive(Clone)]
pub struct ClientKey(Secret);

impl ClientKey {
    /// `purpose` keeps the ids of different kinds of thing apart.
    pub fn hash(&self, purpose: &str, parts: &[&[u8]]) -> Id {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        hasher.update(purpose.as_bytes()).update(&[0]);
        hash_parts(hasher, parts).into()
    }
}

/// Seals one repository's index. The server holds it in memory while a client uses it.
#[derive(Clone)]
pub struct IndexKey {
    key_id: Id,
    secret: Secret,
}

impl IndexKey {
    pub fn to_wire(&self) -> Vec<u8> {
        [self.key_id.0.as_slice(), self.secret.as_slice()].concat()
    }

    pub fn from_wire(bytes: &[u8]) -> Result<Self, BadKey> {
        let (key_id, secret) = bytes.split_first_chunk().ok_or(BadKey)?;
        let secret = Zeroizing::new(secret.try_into().map_err(|_| BadKey)?);
        Ok(Self { key_id: Id(*key_id), secret })
    }

    /// Where the index lives, below its team. Only this key leads there.
    pub fn location(&self) -> String {
        let repository = Id::from(blake3::keyed_hash(&self.secret, b"repository id"));
        format!("{}/{repository}", self.key_id)
    }

    pub fn term_hasher(&self) -> TermHasher {
        TermHasher(derive("ibeam 1 terms", &[self.secret.as_slice()]))
    }

    pub fn sealer(&self) -> crate::seal::Sealer {
        crate::seal::Sealer::new(&derive("ibeam 1 seal", &[self.secret.as_slice()]))
    }
}

pub struct TermHasher(Secret);

impl TermHasher {
    pub fn hash(&self, term: &str) -> u64 {
        let hash = blake3::keyed_hash(&self.0, term.as_bytes());
        u64::from_le_bytes(std::array::from_fn(|position| hash.as_bytes()[position]))
    }
}
