//! Lines that run `mcp-remote`, a program that does for one host what mcpctl does for all.

use mcpctl_packages::Line;
use mcpctl_trust::Remote;
use mcpctl_trust::secrets::Values;
use serde::Deserialize;

use super::address::{at, header, hide};
use crate::failure::{Failure, Outcome};

/// Options that change nothing here.
const SWITCHES: &[&str] = &["--allow-http", "--debug", "--silent", "--enable-proxy"];
const WITH_VALUE: &[&str] = &["--transport", "--auth-timeout", "--host"];

#[derive(Deserialize)]
struct ClientInfo {
    client_id: String,
    client_secret: Option<String>,
}

/// The server that an `mcp-remote` line stands for.
pub fn behind(command: &[String], env: &Values, found: &mut Values) -> Outcome<Option<Remote>> {
    let Some(arguments) = arguments(command) else { return Ok(None) };
    // It fills in variables itself, since some hosts mangle spaces in arguments.
    let filled = |word: &String| {
        env.iter()
            .fold(word.clone(), |word, (key, value)| word.replace(&format!("${{{key}}}"), value))
    };
    let mut words = arguments.iter().map(filled);
    let (mut url, mut port, mut client, mut headers) = (None, None, None, Vec::new());
    while let Some(word) = words.next() {
        let mut value =
            || words.next().ok_or_else(|| Failure::usage(format!("`{word}` has no value")));
        match word.as_str() {
            "--header" => headers.push(header(&value()?)?),
            "--static-oauth-client-info" => client = Some(client_info(&value()?)?),
            option if WITH_VALUE.contains(&option) => drop(value()?),
            option if SWITCHES.contains(&option) => {}
            option if option.starts_with('-') => {
                let option = option.split('=').next().unwrap_or_default();
                return Err(Failure::usage(format!(
                    "mcpctl has nothing like `{option}` of mcp-remote"
                ))
                .hint("add the server with `mcpctl add NAME --url URL`"));
            }
            _ if url.is_none() => url = Some(word),
            _ => {
                let unknown = |_| Failure::usage("mcp-remote takes a URL and a port, and no more");
                port = Some(word.parse().map_err(unknown)?);
            }
        }
    }
    let url = url.ok_or_else(|| Failure::usage("the mcp-remote line names no URL"))?;
    let mut remote = Remote { callback_port: port, ..at(&url, &headers, found)? };
    if let Some(ClientInfo { client_id, client_secret }) = client {
        remote.client_id = Some(client_id);
        remote.client_secret = client_secret.map(|text| hide("CLIENT_SECRET", &text, found));
    }
    Ok(Some(remote))
}

pub fn is_wrapper(command: &[String]) -> bool {
    arguments(command).is_some()
}

fn arguments(command: &[String]) -> Option<&[String]> {
    if command.first()?.rsplit('/').next() == Some("mcp-remote") {
        return Some(&command[1..]);
    }
    let line = Line::parse(command).ok()?;
    (line.package()?.1 == "mcp-remote").then(|| &command[line.arguments_from..])
}

fn client_info(text: &str) -> Outcome<ClientInfo> {
    let json = text.strip_prefix('@').map_or(Ok(text.into()), fs_err::read_to_string)?;
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|_| Failure::usage("`--static-oauth-client-info` is not JSON with a `client_id`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, found: &mut Values) -> Outcome<Option<Remote>> {
        let env = Values::from([("AUTH".into(), "Bearer t0ken".into())]);
        behind(&shlex::split(line).unwrap(), &env, found)
    }

    #[test]
    fn a_line_gives_its_url_headers_and_client() {
        let line = r#"npx -y mcp-remote@latest https://example.com/sse 3334 --transport sse-only
            --header Authorization:${AUTH} --static-oauth-client-info '{"client_id":"c","client_secret":"s"}'"#;
        let mut found = Values::new();
        let expected = Remote {
            url: "https://example.com/sse".into(),
            client_id: Some("c".into()),
            client_secret: Some("${secret:CLIENT_SECRET}".into()),
            callback_port: Some(3334),
            recheck: None,
            headers: [("Authorization".into(), "Bearer ${secret:AUTHORIZATION}".into())].into(),
        };
        assert_eq!(read(line, &mut found).unwrap(), Some(expected));
        assert_eq!(Vec::from_iter(found.values()), ["t0ken", "s"]);
    }

    #[test]
    fn no_other_line_is_taken_and_no_restriction_is_dropped() {
        let found = &mut Values::new();
        assert_eq!(read("npx -y other mcp-remote https://example.com", found).unwrap(), None);
        assert!(read("npx mcp-remote https://example.com --ignore-tool delete", found).is_err());
    }
}
