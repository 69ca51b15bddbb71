//! Requests to an index or an archive's host, with the login that uv would use there.

use std::cell::OnceCell;

use mcpctl_remote::basic_credentials;
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, AUTHORIZATION};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use url::Url;

use super::netrc::in_netrc;
use super::settings::{Authenticate, OnIndex};
use super::uv::Uv;
use crate::{Result, http, tool};

const MAX_SOURCE: usize = 512 << 20;

/// Logins are held as values of an Authorization header.
pub(super) struct Site {
    /// Without its login.
    pub url: Url,
    user: Option<String>,
    /// From the URL or from variables.
    given: Option<String>,
    /// From netrc or `uv auth login`, once that has been needed.
    stored: OnceCell<Option<String>>,
    authenticate: Authenticate,
}

impl Site {
    pub fn new(url: &Url, OnIndex { user, password, authenticate }: OnIndex) -> Self {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_url = (
            Some(url.username()).filter(|user| !user.is_empty()).map(decoded),
            url.password().map(decoded),
        );
        let (user, password) = if in_url == (None, None) { (user, password) } else { in_url };
        // A name alone may be a token, or say which stored login is meant.
        let given = (user.is_some() || password.is_some())
            .then(|| basic(user.as_deref().unwrap_or(""), password.as_deref().unwrap_or("")));
        let is_settled = password.is_some() || authenticate == Authenticate::Never;
        let stored = if is_settled { OnceCell::from(None) } else { OnceCell::new() };
        Self { url: http::without_login(url), user, given, stored, authenticate }
    }

    pub async fn get(
        &self,
        uv: &Uv<'_>,
        client: &Client,
        url: &Url,
        accept: &str,
        what: &str,
    ) -> Result<Response> {
        let send = async |login: &Option<String>| {
            let request = client.get(url.clone()).header(ACCEPT, accept);
            let request =
                login.iter().fold(request, |request, login| request.header(AUTHORIZATION, login));
            request.send().await.map_err(|error| http::failure(what, &error.without_url()))
        };
        if self.authenticate == Authenticate::Always {
            self.look_up_login(uv);
        }
        let login = self.login_for(url);
        let response = send(&login).await?;
        if matches!(response.status().as_u16(), 401 | 403 | 404) {
            self.look_up_login(uv);
            if self.login_for(url) != login {
                return send(&self.login_for(url)).await;
            }
        }
        Ok(response)
    }

    pub async fn download(&self, uv: &Uv<'_>, client: &Client, url: &Url) -> Result<Vec<u8>> {
        let what = url.path().rsplit('/').next().unwrap_or_default();
        http::body(self.get(uv, client, url, "*/*", what).await?, MAX_SOURCE, what).await
    }

    pub fn lacks_login(&self) -> String {
        format!(
            "{} wants a login, and mcpctl finds none that it takes in uv's variables, netrc or `uv auth login`",
            self.url.host_str().unwrap_or_default()
        )
    }

    /// It goes only to the site's own origin, wherever a page links to.
    fn login_for(&self, url: &Url) -> Option<String> {
        let login = self.stored.get().cloned().flatten().or(self.given.clone());
        login.filter(|_| url.origin() == self.url.origin())
    }

    fn look_up_login(&self, uv: &Uv) {
        self.stored.get_or_init(|| {
            let file =
                std::env::var_os("NETRC").map_or(uv.job.folders.home.join(".netrc"), Into::into);
            let netrc = fs_err::read_to_string(file).unwrap_or_default();
            let is_meant =
                |(user, _): &(String, String)| self.user.as_ref().is_none_or(|meant| meant == user);
            let entry = in_netrc(&netrc, self.url.host_str()?).filter(is_meant);
            entry.map(|(user, password)| basic(&user, &password)).or_else(|| self.in_uvs_store(uv))
        });
    }

    /// None too if this uv is older than its store.
    fn in_uvs_store(&self, uv: &Uv) -> Option<String> {
        let (mut url, question) = (self.url.clone(), uv.job.new_folder().ok()?.join("question"));
        url.set_username(self.user.as_deref().unwrap_or_default()).ok()?;
        fs_err::write(&question, json!({"uri": url}).to_string()).ok()?;
        let mut command = uv.command(&["auth", "helper", "--protocol=bazel", "get"]).ok()?;
        let answer = tool::run(command.stdin(std::fs::File::open(question).ok()?)).ok()?;
        let answer: Value = serde_json::from_str(&answer).ok()?;
        answer["headers"]["Authorization"][0].as_str().map(Into::into)
    }
}

fn basic(user: &str, password: &str) -> String {
    basic_credentials(format!("{user}:{password}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_stays_with_its_index() {
        let site =
            Site::new(&"https://me:s%40@index.example/simple".parse().unwrap(), OnIndex::default());
        let login = |link| site.login_for(&site.url.join(link).unwrap());
        assert_eq!(login("/x"), Some(basic("me", "s@")));
        for link in ["https://other.example/x", "//other.example/x", "http://index.example/x"] {
            assert_eq!(login(link), None, "{link}");
            assert_eq!(site.url.join(link).unwrap().password(), None);
        }
    }
}
