//! What Python package indexes say of their files: where they are, and their provenance (PEP 740).

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpctl_trust::Digest;
use mcpctl_trust::signing::Proof;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::Url;

use super::page::{self, File};
use super::settings::Settings;
use super::site::Site;
use super::uv::Uv;
use crate::{Error, Result, http, tool};

const AT_ONCE: usize = 12;
const MAX_PAGE: usize = 128 << 20;

/// In the order in which uv asks them.
pub(super) struct Indexes(Vec<Site>);

enum Listing {
    Missing,
    Refused(StatusCode),
    /// With the address that their links start from.
    Files(Url, Vec<File>),
}

impl Indexes {
    pub fn of(uv: &Uv, environment: &Path) -> Result<Self> {
        let (settings, listing) = (Settings::read(uv)?, uv.job.new_folder()?.join("indexes.txt"));
        let asking = ["--emit-index-url", "--no-header", "-", "--output-file"];
        tool::run(uv.pip("compile", environment)?.args(asking).arg(&listing))?;
        let listing = fs_err::read_to_string(listing)?;
        let named = |option| {
            listing
                .lines()
                .filter_map(move |line: &str| Url::parse(line.strip_prefix(option)?).ok())
        };
        let all = named("--extra-index-url ").chain(named("--index-url "));
        let site = |url: Url| Site::new(&url, settings.on_index(&url));
        Ok(Self(all.filter(|url| url.scheme().starts_with("http")).map(site).collect()))
    }

    /// What was once found for a file's digest is not fetched again.
    pub fn add_provenance(&self, uv: &Uv, proofs: Vec<&mut Proof>) -> Result<()> {
        let cache = uv.job.folders.download_cache();
        let urls = Vec::from_iter(self.0.iter().map(|index| index.url.as_str()));
        let place = |proof: &Proof| {
            cache.join(Digest::of(format!("{urls:?} {}", proof.digest)).to_string())
        };
        let mut missing = Vec::new();
        for proof in proofs {
            match fs_err::read(place(proof))
                .ok()
                .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            {
                // An index may have lacked it only for a time.
                Some(None) if uv.job.versions.are_newest() => missing.push(proof),
                Some(known) => proof.attestations = known,
                None => missing.push(proof),
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        fs_err::create_dir_all(&cache)?;
        http::with_client(async |client| {
            let each = async |proof: &mut Proof| {
                let Some((index, page, file)) = self.holding(uv, &client, proof).await? else {
                    return Ok(());
                };
                proof.attestations = provenance(uv, &client, index, &page, &file).await?;
                Ok(fs_err::write(place(proof), serde_json::json!(proof.attestations).to_string())?)
            };
            stream::iter(missing).map(Ok).try_for_each_concurrent(AT_ONCE, &each).await
        })
    }

    /// By `--index-strategy`, a file may come from another index than the first with its package.
    async fn holding(
        &self,
        uv: &Uv<'_>,
        client: &Client,
        proof: &Proof,
    ) -> Result<Option<(&Site, Url, File)>> {
        let mut locked = None;
        for index in &self.0 {
            match listing(uv, client, index, &proof.name).await? {
                Listing::Missing => {}
                Listing::Refused(status) => {
                    locked.get_or_insert(index);
                    // Some indexes say 403 for what they lack.
                    if status == StatusCode::UNAUTHORIZED {
                        break;
                    }
                }
                Listing::Files(page, files) => {
                    let is_it = |file: &File| Some(&file.filename) == proof.file.as_ref();
                    if let Some(file) = files.into_iter().find(is_it) {
                        return Ok(Some((index, page, file)));
                    }
                }
            }
        }
        if let Some(index) = locked {
            uv.job.note(format!("Provenance was not checked: {}.", index.lacks_login()));
        }
        Ok(None)
    }

    /// Only from the first index with the package, since a later one may hold a stranger's.
    pub fn source(&self, uv: &Uv, name: &str, version: Option<&str>) -> Result<(Proof, Vec<u8>)> {
        let missing = || {
            Error::usage(format!(
                "{name} has neither a wheel for this machine nor a source archive"
            ))
        };
        http::with_client(async |client| {
            for index in &self.0 {
                let (page, files) = match listing(uv, &client, index, name).await? {
                    Listing::Missing => continue,
                    Listing::Refused(_) => return Err(Error::usage(index.lacks_login())),
                    Listing::Files(page, files) => (page, files),
                };
                let file = page::source_among(files, version).ok_or_else(missing)?;
                let bytes = index.download(uv, &client, &join(&page, &file.url)?).await?;
                let digest = Digest::of(&bytes).to_string();
                if file.hashes.sha256.as_ref().is_some_and(|listed| *listed != digest) {
                    return Err(Error::usage(format!(
                        "{} is not the file that its index lists",
                        file.filename
                    )));
                }
                let attestations = provenance(uv, &client, index, &page, &file).await?;
                return Ok((
                    Proof { digest, attestations, file: Some(file.filename), ..Proof::default() },
                    bytes,
                ));
            }
            Err(missing())
        })
    }
}

async fn listing(uv: &Uv<'_>, client: &Client, index: &Site, name: &str) -> Result<Listing> {
    let what = format!("the index's page on {name}");
    let url = join(&index.url, &format!("{}/{name}/", index.url.path().trim_end_matches('/')))?;
    let accept = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";
    let response = index.get(uv, client, &url, accept, &what).await?;
    Ok(match response.status() {
        StatusCode::NOT_FOUND => Listing::Missing,
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Listing::Refused(status),
        _ => {
            let (url, bytes) =
                (response.url().clone(), http::body(response, MAX_PAGE, &what).await?);
            Listing::Files(
                url,
                page::files_in(&bytes).map_err(|error| http::failure(&what, &error))?,
            )
        }
    })
}

async fn provenance(
    uv: &Uv<'_>,
    client: &Client,
    index: &Site,
    page: &Url,
    file: &File,
) -> Result<Option<Value>> {
    let Some(link) = &file.provenance else { return Ok(None) };
    let what = format!("the provenance of {}", file.filename);
    let accept = "application/vnd.pypi.integrity.v1+json, application/json";
    let response = index.get(uv, client, &join(page, link)?, accept, &what).await?;
    // A mirror may copy the link and not carry the file.
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    serde_json::from_slice(&http::body(response, MAX_PAGE, &what).await?)
        .map_err(|error| http::failure(&what, &error))
}

fn join(page: &Url, link: &str) -> Result<Url> {
    page.join(link).map_err(|error| http::failure("a link of the index", &error))
}
