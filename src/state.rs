//! This machine's own records, under `$XDG_STATE_HOME/deploy-guard`. Only their owner can read them.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind::{InvalidData, NotADirectory, NotFound};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// The version that every stored format carries.
pub const FORMAT_VERSION: u32 = 1;

pub fn path(relative: impl AsRef<Path>) -> PathBuf {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let base = chosen.filter(|path| path.is_absolute()).unwrap_or_else(|| {
        let home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
        home.join(".local/state")
    });
    base.join("deploy-guard").join(relative)
}

/// Creates the folder that `file` is in, and returns it.
pub fn make_room_for(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().unwrap_or(file);
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map(|()| folder).map_err(naming(folder))
}

/// Writes by rename, so that a reader finds the old record or the new one.
pub fn write(file: &Path, record: &impl Serialize) -> io::Result<()> {
    let folder = make_room_for(file)?;
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(record)?)?;
        draft.persist(file)?;
        Ok(())
    };
    write().map_err(naming(file))
}

/// Returns `None` if there is no such file, and an error naming it if it is unreadable or corrupt.
pub fn try_read<T: DeserializeOwned>(file: &Path) -> io::Result<Option<T>> {
    let bytes = match fs::read(file) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
        bytes => bytes.map_err(naming(file))?,
    };
    let corrupt = |error| io::Error::new(InvalidData, format!("it is corrupt: {error}"));
    serde_json::from_slice(&bytes).map(Some).map_err(corrupt).map_err(naming(file))
}

/// For records that can be made again, where a damaged one is as good as none.
pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    try_read(file).ok().flatten()
}

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// A hash of `parts` for use as a file name. It must stay the same from release to release.
pub fn key<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    let digest = hash.finalize();
    digest[..16].iter().map(|b| format!("{b:02x}")).collect()
}

/// Puts `path` in front of an error's message.
pub fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error + '_ {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_record_differs_from_a_corrupt_or_unreadable_one() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("record.json");
        assert_eq!(try_read::<u32>(&file).unwrap(), None);
        write(&file, &7).unwrap();
        assert_eq!(try_read(&file).unwrap(), Some(7));
        fs::write(&file, "{").unwrap();
        let error = try_read::<u32>(&file).unwrap_err().to_string();
        assert!(error.contains("record.json: it is corrupt"), "{error}");
        assert!(try_read::<u32>(folder.path()).is_err());
    }

    #[test]
    fn keys_never_change_because_stored_records_are_found_by_them() {
        assert_eq!(key(["a", "b"]), "8fb20ef63ced4145fc2e983ffe597d1d");
    }
}
