//! Reads a schema from a URI, but only where the configuration allows.

use std::io::Read;
use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use url::Url;

use crate::admin::body;
use crate::admin::failure::Failure;
use crate::net::{ClientTlsFiles, http_client};
use crate::schema::MAX_SCHEMA_BYTES;

#[derive(Debug, Clone, Default)]
pub struct Imports {
    pub folders: Vec<PathBuf>,
    /// Each as `host:port`, or as `host` for the scheme's own port.
    pub hosts: Vec<String>,
}

impl Imports {
    pub(super) async fn read(&self, uri: &str) -> Result<Vec<u8>, Failure> {
        let url = Url::parse(uri).ok();
        match url.as_ref().map(|url| (url.scheme(), url.to_file_path(), url)) {
            Some(("file", Ok(path), _)) => {
                let folders = self.folders.clone();
                tokio::task::spawn_blocking(move || read_file(&folders, &path))
                    .await
                    .map_err(Failure::invalid)?
            }
            Some(("http" | "https", _, url)) => self.download(url).await,
            _ => Err(Failure::invalid(
                "`file` must be like file:///folder/name.proto or https://host/name.zip",
            )),
        }
    }

    async fn download(&self, url: &Url) -> Result<Vec<u8>, Failure> {
        let listed = |host: &String| Url::parse(&format!("{}://{host}", url.scheme())).ok();
        if !self.hosts.iter().filter_map(listed).any(|listed| listed.origin() == url.origin()) {
            let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
            return Err(Failure::forbidden(format!("the host {host:?} is not in admin.import_hosts")));
        }
        let fetch = async {
            let request = http_client(&ClientTlsFiles::default())?.get(url.clone());
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            anyhow::ensure!(response.status() == StatusCode::OK, "the server answered {}", response.status());
            body::download(response, MAX_SCHEMA_BYTES).await
        };
        fetch.await.map_err(|error| Failure::invalid(format!("cannot fetch `file`: {error:#}")))
    }
}

/// What is missing and what is out of bounds get one answer, which so tells nothing of the rest of the disk.
fn read_file(folders: &[PathBuf], path: &Path) -> Result<Vec<u8>, Failure> {
    let is_within = |real: &PathBuf| {
        real.is_file()
            && folders.iter().flat_map(|folder| folder.canonicalize()).any(|folder| real.starts_with(folder))
    };
    let real = path.canonicalize().ok().filter(is_within).ok_or_else(|| {
        Failure::forbidden(format!("{} is not a file under one of admin.import_folders", path.display()))
    })?;
    let mut content = Vec::new();
    std::fs::File::open(real)
        .and_then(|file| file.take(MAX_SCHEMA_BYTES as u64 + 1).read_to_end(&mut content))
        .map_err(|error| Failure::invalid(format!("cannot read {}: {error}", path.display())))?;
    if content.len() > MAX_SCHEMA_BYTES {
        return Err(Failure::invalid(format!(
            "the file is longer than the limit of {MAX_SCHEMA_BYTES} bytes"
        )));
    }
    Ok(content)
}
