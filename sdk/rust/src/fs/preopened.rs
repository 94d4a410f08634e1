//! Files through WASI's preopened folders.
//!
//! Each call into WASI is sound because its buffers outlive it, and come with their own lengths.

use std::io::{Error, ErrorKind, Read, Result, Write};

use wasi::{Errno, Fd};

pub fn read(path: &str) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    File::open(path, 0, wasi::RIGHTS_FD_READ)?.read_to_end(&mut contents)?;
    Ok(contents)
}

pub fn write(path: &str, contents: &[u8]) -> Result<()> {
    File::open(path, wasi::OFLAGS_CREAT | wasi::OFLAGS_TRUNC, wasi::RIGHTS_FD_WRITE)?.write_all(contents)
}

pub fn create_dir(path: &str) -> Result<()> {
    let (folder, rest) = resolve(path)?;
    unsafe { wasi::path_create_directory(folder, rest) }.map_err(convert)
}

pub fn remove_file(path: &str) -> Result<()> {
    let (folder, rest) = resolve(path)?;
    unsafe { wasi::path_unlink_file(folder, rest) }.map_err(convert)
}

pub fn list(path: &str) -> Result<Vec<(String, bool)>> {
    let folder = File::open(path, wasi::OFLAGS_DIRECTORY, wasi::RIGHTS_FD_READDIR)?;
    let (mut entries, mut buffer, mut cookie) = (Vec::new(), vec![0; 16 << 10], 0);
    loop {
        let size = unsafe { wasi::fd_readdir(folder.0, buffer.as_mut_ptr(), buffer.len(), cookie) }.map_err(convert)?;
        let mut rest = &buffer[..size];
        // The last entry of a full buffer may be cut short, and comes again in the next.
        while let Some((head, tail)) = rest.split_at_checked(size_of::<wasi::Dirent>()) {
            // SAFETY: head has the size of a Dirent, for which any bytes are valid.
            let entry = unsafe { head.as_ptr().cast::<wasi::Dirent>().read_unaligned() };
            let Some((name, tail)) = tail.split_at_checked(entry.d_namlen as usize) else { break };
            if name != b"." && name != b".." {
                entries.push((String::from_utf8_lossy(name).into(), entry.d_type == wasi::FILETYPE_DIRECTORY));
            }
            (rest, cookie) = (tail, entry.d_next);
        }
        if size < buffer.len() {
            return Ok(entries);
        }
    }
}

/// Returns the innermost preopened folder that holds a path, and the path within it.
fn resolve(path: &str) -> Result<(Fd, &str)> {
    let within = |(fd, size): (Fd, usize)| {
        let mut name = vec![0; size];
        unsafe { wasi::fd_prestat_dir_name(fd, name.as_mut_ptr(), size) }.ok()?;
        let rest = path.strip_prefix(str::from_utf8(&name).ok()?.trim_end_matches('/'))?;
        (rest.is_empty() || rest.starts_with('/')).then(|| (fd, rest.trim_start_matches('/')))
    };
    let preopened = (3..).map_while(|fd| Some((fd, unsafe { wasi::fd_prestat_get(fd).ok()?.u.dir.pr_name_len })));
    match preopened.filter_map(within).min_by_key(|(_, rest)| rest.len()) {
        Some((fd, "")) => Ok((fd, ".")),
        Some(found) => Ok(found),
        None => Err(Error::new(ErrorKind::InvalidInput, "the path is not absolute")),
    }
}

fn convert(errno: Errno) -> Error {
    let kind = match errno {
        wasi::ERRNO_ACCES | wasi::ERRNO_PERM | wasi::ERRNO_NOTCAPABLE => ErrorKind::PermissionDenied,
        wasi::ERRNO_NOENT => ErrorKind::NotFound,
        wasi::ERRNO_EXIST => ErrorKind::AlreadyExists,
        wasi::ERRNO_ISDIR => ErrorKind::IsADirectory,
        wasi::ERRNO_NOTDIR => ErrorKind::NotADirectory,
        _ => ErrorKind::Other,
    };
    Error::new(kind, errno.message().trim_end_matches('.').to_lowercase())
}

struct File(Fd);

impl File {
    fn open(path: &str, flags: wasi::Oflags, rights: wasi::Rights) -> Result<File> {
        let (folder, rest) = resolve(path)?;
        unsafe { wasi::path_open(folder, wasi::LOOKUPFLAGS_SYMLINK_FOLLOW, rest, flags, rights, 0, 0) }.map(File).map_err(convert)
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        unsafe { wasi::fd_read(self.0, &[wasi::Iovec { buf: buffer.as_mut_ptr(), buf_len: buffer.len() }]) }.map_err(convert)
    }
}

impl Write for File {
    fn write(&mut self, buffer: &[u8]) -> Result<usize> {
        unsafe { wasi::fd_write(self.0, &[wasi::Ciovec { buf: buffer.as_ptr(), buf_len: buffer.len() }]) }.map_err(convert)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let _ = unsafe { wasi::fd_close(self.0) };
    }
}
