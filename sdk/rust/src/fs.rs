//! Files in a granted [`Folder`](crate::Folder), also on `wasm32-unknown-unknown`, where `std::fs` has none.
//!
//! Paths are absolute. Natively these reach the real file system, so keep a folder's path in a
//! setting that a test can change.

use std::io::{Error, ErrorKind, Result};

#[cfg(target_family = "wasm")]
mod preopened;

#[cfg(target_family = "wasm")]
use preopened as system;

#[cfg(not(target_family = "wasm"))]
mod system {
    pub use std::fs::{create_dir, read, remove_file, write};

    pub fn list(path: &str) -> std::io::Result<Vec<(String, bool)>> {
        let describe = |entry: std::fs::DirEntry| Ok((entry.file_name().to_string_lossy().into(), entry.file_type()?.is_dir()));
        std::fs::read_dir(path)?.map(|entry| describe(entry?)).collect()
    }
}

/// Returns the whole of a file.
pub fn read(path: &str) -> Result<Vec<u8>> {
    system::read(path).map_err(at(path))
}

/// Returns the whole of a file of UTF-8.
pub fn read_to_string(path: &str) -> Result<String> {
    String::from_utf8(read(path)?).map_err(|error| at(path)(Error::new(ErrorKind::InvalidData, error)))
}

/// Creates or replaces a file.
pub fn write(path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    system::write(path, contents.as_ref()).map_err(at(path))
}

/// Returns the names in a folder, sorted, with a `/` after that of a folder.
pub fn list(path: &str) -> Result<Vec<String>> {
    let entries = system::list(path).map_err(at(path))?;
    let mut names: Vec<_> = entries.into_iter().map(|(name, folder)| if folder { name + "/" } else { name }).collect();
    names.sort();
    Ok(names)
}

/// Makes a folder, whose parent exists.
pub fn create_dir(path: &str) -> Result<()> {
    system::create_dir(path).map_err(at(path))
}

/// Removes a file.
pub fn remove_file(path: &str) -> Result<()> {
    system::remove_file(path).map_err(at(path))
}

fn at(path: &str) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{path}: {error}"))
}
