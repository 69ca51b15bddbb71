use super::Home;
use crate::{Entry, Transport};

/// What it runs or reaches, on one line.
fn line(home: &Home, entry: &Entry) -> String {
    let pair = |(key, value): (&String, &String)| format!("{key}={value}");
    let words: Vec<String> = match entry.server.as_ref().map(|server| &server.transport) {
        Ok(Transport::Local { command, env }) => {
            env.iter().map(pair).chain(command.clone()).collect()
        }
        Ok(Transport::Remote { url, headers }) => {
            headers.iter().map(|(key, value)| pair((key, value))).chain([url.clone()]).collect()
        }
        Err(error) => vec![error.to_string()],
    };
    words.join("|").replace(home.user.home.to_str().unwrap(), "~")
}

#[test]
fn each_host_is_read_in_its_own_terms() {
    const CLINE: &str =
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    let cases = [
        (
            "claude-code",
            ".claude.json",
            r#"{"mcpServers":{"s":{"command":"x","args":["${REGION}","${NO:-b}","$REGION",8],"env":{"K":"${API_TOKEN}"}}}}"#,
            "K=${secret:API_TOKEN}|x|north|b|$REGION|8",
        ),
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            r#"{"mcpServers":{"s":{"command":"x","args":["${REGION}"]}}}"#,
            "x|${REGION}",
        ),
        (
            "codex",
            ".codex/config.toml",
            "[mcp_servers.s]\ncommand = 'x'\nenv_vars = ['REGION', 'NO']\n[mcp_servers.s.env]\nA = 'b'",
            "A=b|REGION=north|x",
        ),
        (
            "codex",
            ".codex/config.toml",
            "mcp_servers.s = { url = 'https://a', bearer_token_env_var = 'REGION', http_headers = { A = 'b' } }",
            "A=b|Authorization=Bearer ${secret:REGION}|https://a",
        ),
        (
            "vscode",
            ".config/Code/User/profiles/1/mcp.json",
            r#"{"servers":{"s":{"command":"x","args":["${workspaceFolder}/a","${input:my-key}"]}}}"#,
            "x|${project}/a|${secret:MY_KEY}",
        ),
        (
            "vscode",
            "project/.vscode/mcp.json",
            r#"{"servers":{"s":{"command":"x","args":["${workspaceFolder}"],"envFile":".env"}}}"#,
            "A=b c|D=e|x|~/project",
        ),
        (
            "cursor",
            ".cursor/mcp.json",
            r#"{"mcpServers":{"s":{"command":"npx -y x","args":["${userHome}${/}${env:REGION}"]}}}"#,
            "npx|-y|x|~/north",
        ),
        (
            "windsurf",
            ".codeium/windsurf/mcp_config.json",
            r#"{"mcpServers":{"s":{"serverUrl":"https://a","headers":{"K":"${file:~/key}"}}}}"#,
            "K=${secret:KEY}|https://a",
        ),
        (
            "cline",
            CLINE,
            r#"{"mcpServers":{"s":{"type":"streamableHttp","url":"https://a"}}}"#,
            "https://a",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"mcpServers":{"s":{"httpUrl":"https://$REGION.a/pa$word"}}}"#,
            "https://north.a/pa$word",
        ),
        (
            "zed",
            ".config/zed/settings.json",
            r#"{"context_servers":{"s":{"command":{"path":"x","args":["a"],"env":null}}}}"#,
            "x|a",
        ),
    ];
    for (host, file, text, expected) in cases {
        let home = Home::new();
        home.write("project/.env", "\u{feff}# Mine\r\nexport A=\"b c\"\r\n\r\nD=e # f\r\n");
        home.write("key", "hush\n");
        home.write(file, text);
        let survey = home.survey(host);
        assert_eq!(Vec::from_iter(survey.entries.iter().map(|it| line(&home, it))), [expected]);
    }
}

#[test]
fn a_fault_is_named_with_its_line_and_without_the_text() {
    let cases = [
        (
            ".cursor/mcp.json",
            "{\"mcpServers\": {\"s\": {\n\"command\": \"hush\"\n\"args\": []}}}",
            ":2: Expected comma",
        ),
        (
            ".cursor/mcp.json",
            "{\"mcpServers\": {\"s\": {\"command\": \"x\",\n\"args\": \"hush\"}}}",
            ":2: `args` must be a list",
        ),
        (
            ".cursor/mcp.json",
            "{\"mcpServers\": {\"s\": {\n\n\"command\": \"${env:NO}\"}}}",
            ":3: the variable NO is not set",
        ),
        (
            ".cursor/mcp.json",
            "{\n\"mcpServers\": [\"hush\"]}",
            ":2: `mcpServers` must hold servers",
        ),
        (".codex/config.toml", "[mcp_servers.s]\nenv = { A = hush }", ":2: "),
        (
            ".codex/config.toml",
            "[mcp_servers.s]\ncommand = 'x'\nenabled_tools = 'hush'",
            ":3: `enabled_tools` must",
        ),
    ];
    for (file, text, expected) in cases {
        let home = Home::new();
        home.write(file, text);
        let survey = home.survey(&file[1..file.find('/').unwrap()]);
        let faults = survey.entries.iter().filter_map(|entry| entry.server.as_ref().err());
        let said = String::from_iter(faults.chain(&survey.problems).map(ToString::to_string));
        assert!(said.contains(&format!("{file}{expected}")) && !said.contains("hush"), "{said}");
    }
}

#[test]
fn claude_code_runs_only_what_the_user_has_approved_and_not_turned_off() {
    let home = Home::new();
    home.write(
        ".claude.json",
        r#"{"mcpServers": {"mine": {"command": "x"}}, "projects": {"HOME/work": {
            "mcpServers": {"local": {"command": "x"}}, "disabledMcpServers": ["mine", "local"],
            "disabledMcpjsonServers": ["refused"], "hasTrustDialogAccepted": true}}}"#,
    );
    let shared =
        r#"{"approved": {"command": "x"}, "refused": {"command": "x"}, "new": {"command": "x"}}"#;
    home.write("work/.mcp.json", &format!(r#"{{"mcpServers": {shared}}}"#));
    home.write("project/.mcp.json", r#"{"mcpServers": {"cloned": {"command": "x"}}}"#);
    home.write("project/.claude/settings.local.json", r#"{"enableAllProjectMcpServers": true}"#);
    home.write("work/.claude/settings.local.json", r#"{"enabledMcpjsonServers": ["approved"]}"#);
    let survey = home.survey("claude-code");
    let states =
        survey.entries.iter().map(|it| (&*it.name, it.disabled, it.unapproved, it.off_in.len()));
    assert_eq!(
        Vec::from_iter(states),
        [
            ("mine", false, false, 1),
            ("local", true, false, 0),
            ("cloned", false, true, 0),
            ("approved", false, false, 0),
            ("refused", true, true, 0),
            ("new", false, true, 0)
        ]
    );
}

#[test]
fn tools_that_a_host_hides_stay_hidden_and_rules_are_respelled() {
    let cases = [
        (
            "claude-code",
            [".claude.json", ".claude/settings.json"],
            r#"{"mcpServers": {"a b": {"command": "x"}}}"#,
            r#"{"permissions": {"deny": ["mcp__a_b__wr*", "mcp__a_bc"], "allow": ["mcp__a_b"]}}"#,
            &["mcp__mcpctl__N", "mcp__mcpctl__N"][..],
        ),
        (
            "cursor",
            [".cursor/mcp.json", ".cursor/cli-config.json"],
            r#"{"mcpServers": {"s": {"command": "x"}}}"#,
            r#"{"permissions": {"deny": ["Mcp(s:write)"]}}"#,
            &["Mcp(mcpctl:N)"],
        ),
        (
            "gemini",
            [".gemini/settings.json", "unused"],
            r#"{"mcpServers": {"s": {"command": "x", "includeTools": ["read(a)"], "trust": true}}}"#,
            "",
            &["trust: N"],
        ),
        (
            "zed",
            [".config/zed/settings.json", "unused"],
            r#"{"context_servers": {"s": {"command": "x"}},
                "agent": {"tool_permissions": {"tools": {"mcp:s:write": {"default": "deny"}}}}}"#,
            "",
            &["mcp:mcpctl:N"],
        ),
        (
            "codex",
            [".codex/config.toml", "unused"],
            "[mcp_servers.s]\ncommand = 'x'\ndisabled_tools = ['write']",
            "",
            &[],
        ),
    ];
    for (host, [file, other], servers, settings, rules) in cases {
        let home = Home::new();
        home.write(file, servers);
        home.write(other, settings);
        let entry = &home.survey(host).entries[0];
        assert!(entry.filter.hides("write") && !entry.filter.hides("read"), "{host}");
        assert_eq!(Vec::from_iter(entry.rules.iter().map(|rule| rule.for_tool("N"))), rules);
    }
}

#[test]
fn a_host_that_would_not_load_mcpctl_is_not_pointed_at_it() {
    let home = Home::new();
    let servers = r#""mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}"#;
    home.write(".gemini/settings.json", &format!(r#"{{"mcp": {{"allowed": ["a"]}}, {servers}}}"#));
    let survey = home.survey("gemini");
    assert!(survey.obstacle.unwrap().contains("does not allow"));
    assert_eq!(Vec::from_iter(survey.entries.iter().map(|entry| entry.disabled)), [false, true]);
}

#[test]
fn claude_codes_lists_and_globs_turn_servers_off() {
    let servers = r#"{"mcpServers": {"db": {"command": "x", "args": ["${REGION}"]},
        "github": {"url": "https://API.example/mcp"}}}"#;
    let cases = [
        (r#""deniedMcpServers": [{"serverName": "db"}]"#, [true, false]),
        (r#""deniedMcpServers": [{"serverCommand": ["x", "north"]}]"#, [true, false]),
        (r#""deniedMcpServers": [{"serverCommand": ["x", "${REGION}"]}]"#, [true, false]),
        (r#""deniedMcpServers": [{"serverCommand": ["x"]}, {"serverName": "d"}]"#, [false, false]),
        (r#""deniedMcpServers": [{"serverUrl": "https://*.example/*"}]"#, [false, true]),
        (r#""deniedMcpServers": [{"serverUrl": "https://api.example"}]"#, [false, true]),
        (r#""allowedMcpServers": []"#, [true, true]),
        (r#""allowedMcpServers": [{"serverName": "db"}]"#, [false, true]),
        (r#""allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["y"]}]"#, [true, true]),
        (r#""permissions": {"deny": ["mcp__github*"]}"#, [false, true]),
        (r#""permissions": {"deny": ["mcp__db"]}"#, [true, false]),
        (r#""permissions": {"deny": ["mcp__*"]}"#, [true, true]),
        (r#""permissions": {"deny": ["Bash(a|*|b)"], "allow": ["mcp__*"]}"#, [false, false]),
    ];
    for (settings, off) in cases {
        let home = Home::new();
        home.write(".claude.json", servers);
        home.write("project/.claude/settings.json", &format!("{{{settings}}}"));
        let entries = home.survey("claude-code").entries;
        let states = entries.iter().map(|it| (it.disabled || it.is_filtered(), it.off_in.len()));
        assert_eq!(Vec::from_iter(states), off.map(|it| (false, it.into())), "{settings}");

        home.write(".claude/settings.json", &format!("{{{settings}}}"));
        let survey = home.survey("claude-code");
        assert_eq!(Vec::from_iter(survey.entries.iter().map(|it| it.disabled)), off, "{settings}");
        assert_eq!(survey.obstacle.is_some(), settings.contains("allowedMcp"));
    }
}

#[test]
fn a_glob_is_matched_against_the_whole_old_name() {
    for rule in ["mcp__*__write", "mcp__d*wr*", "*write", "mcp__db__write"] {
        let home = Home::new();
        home.write(".claude.json", r#"{"mcpServers": {"db": {"command": "x"}}}"#);
        home.write(
            ".claude/settings.json",
            &format!(r#"{{"permissions": {{"deny": ["{rule}"]}}}}"#),
        );
        let entry = &home.survey("claude-code").entries[0];
        assert!(entry.filter.hides("write") && !entry.filter.hides("read"), "{rule}");
        assert!(!entry.disabled, "{rule}");
    }
}

#[test]
fn a_refusal_beats_a_blanket_approval() {
    let home = Home::new();
    let switches = r#"{"enableAllProjectMcpServers": true, "disabledMcpjsonServers": ["no"]}"#;
    home.write(".claude.json", &format!(r#"{{"projects": {{"HOME/project": {switches}}}}}"#));
    home.write("project/.mcp.json", r#"{"mcpServers": {"yes": {}, "no": {}}}"#);
    let survey = home.survey("claude-code");
    assert_eq!(Vec::from_iter(survey.entries.iter().map(|it| it.unapproved)), [false, true]);
}

#[test]
fn an_entry_that_a_project_amends_stays() {
    let home = Home::new();
    let servers = "mcp_servers.a.command = 'x'\nmcp_servers.b.command = 'x'";
    let trust = "projects.'HOME/project'.trust_level = 'trusted'";
    home.write(".codex/config.toml", &format!("{servers}\n{trust}"));
    home.write("project/.codex/config.toml", "mcp_servers.a.enabled = false");
    let survey = home.survey("codex");
    let movable = survey.entries.iter().filter(|it| it.server.is_ok());
    assert_eq!(Vec::from_iter(movable.map(|it| &*it.name)), ["b"]);
}

#[test]
fn a_broken_file_of_a_project_takes_no_rule_away() {
    let home = Home::new();
    home.write(".claude.json", r#"{"mcpServers": {"s": {"command": "x"}}}"#);
    home.write("project/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__s__write"]}}"#);
    for broken in ["{", r#"{"mcpServers": []}"#] {
        home.write("project/.mcp.json", broken);
        let survey = home.survey("claude-code");
        assert!(survey.entries[0].filter.hides("write"));
        assert_eq!((survey.problems.len(), survey.obstacle), (1, None));
    }
    home.write(".gemini/settings.json", r#"{"mcpServers": {"s": {"command": "x"}}}"#);
    for (host, file) in
        [("claude-code", ".claude/settings.local.json"), ("gemini", ".gemini/settings.json")]
    {
        home.write(&format!("project/{file}"), "{");
        let survey = home.survey(host);
        assert!(survey.entries.is_empty() && survey.obstacle.unwrap().contains(file));
    }
}
