//! What a profile hides cannot be listed or used.

use serde_json::{Value, json};

use super::{host_under, transcript, two_puppets, words};
use crate::mcp::rig::{ERAS, with_puppet};
use crate::mcp::web::Web;
use crate::support::{Era, Host, World, eventually};

const FILE: &str = ".config/mcpctl/profiles/few.toml";

/// Every way to reach the server `q`.
fn ways_to_q() -> Vec<(&'static str, Value)> {
    let complete = |reference| json!({"ref": reference, "argument": {"name": "id", "value": ""}});
    vec![
        ("tools/call", json!({"name": "q__echo"})),
        ("prompts/get", json!({"name": "q__greet", "arguments": {"who": "x"}})),
        ("resources/read", json!({"uri": "mcpctl+q+note://a"})),
        ("resources/read", json!({"uri": "mcpctl+q+row://1"})),
        ("completion/complete", complete(json!({"type": "ref/prompt", "name": "q__greet"}))),
        (
            "completion/complete",
            complete(json!({"type": "ref/resource", "uri": "mcpctl+q+row://{id}"})),
        ),
    ]
}

#[test]
fn what_a_profile_hides_is_neither_listed_nor_reached() {
    let world = two_puppets();
    world.ok(&words("profile create few --allow p__echo --allow p__h* --deny *__hold"));
    for era in ERAS {
        let (mut open, mut host) = (world.host(era), host_under(&world, "few", era, json!({})));
        assert_eq!(host.tool_names(), ["p__echo"]);
        assert_eq!(host.call("p__echo", json!({"say": "hi"})), "hi");
        assert_eq!(host.refused("p__hold", json!({})), "Unknown tool: p__hold");
        // Some of a server's tools do not bring its resources.
        for (method, params) in
            ways_to_q().into_iter().chain([("resources/read", json!({"uri": "note://a"}))])
        {
            open.result(method, params.clone());
            assert!(host.request(method, params.clone())["error"].is_object(), "{params}");
        }
        for (list, field) in [
            ("prompts", "prompts"),
            ("resources", "resources"),
            ("resources/templates", "resourceTemplates"),
        ] {
            assert_eq!(host.result(&format!("{list}/list"), json!({}))[field], json!([]));
        }
        assert_eq!([&open, &host].map(|host| host.count_received("Advice of q")), [1, 0]);
        assert_eq!(host.count_received("Advice of p"), 1);
    }
}

#[test]
fn an_allowed_resource_does_not_open_a_denied_prompt() {
    let world = with_puppet(Era::Legacy, "");
    world.ok(&words("profile create few --allow p --deny p__greet"));
    let complete = |kind| {
        let reference = json!({"type": kind, "name": "p__greet", "uri": "row://{id}"});
        json!({"ref": reference, "argument": {"name": "who", "value": ""}})
    };
    world.host(Era::Legacy).result("completion/complete", complete("ref/prompt"));
    let mut host = host_under(&world, "few", Era::Legacy, json!({}));
    host.result("completion/complete", complete("ref/resource"));
    let answer = host.request("completion/complete", complete("ref/prompt"));
    assert!(answer["error"].is_object(), "{answer}");
}

#[test]
fn a_connected_host_follows_its_profile_and_gets_nothing_while_that_is_unusable() {
    let world = with_puppet(Era::Modern, "");
    world.ok(&words("profile create few"));
    let (mut host, mut other) =
        (host_under(&world, "few", Era::Legacy, json!({})), world.host(Era::Legacy));
    host.subscribe("note://a");
    let call = host.hold();
    assert!(other.touch("note://a"));
    world.ok(&words("profile set few --deny p"));
    host.message("notifications/tools/list_changed");
    assert!(host.response(&call)["error"]["message"].to_string().contains("no longer offered"));
    assert!(!other.touch("note://a"));

    for broken in [
        "",
        "allow = ['*']\ndeny = ['p__echo'",
        "allow = ['*']\ndenny = ['p']",
        "version = 2\nallow = ['*']",
    ] {
        world.write(FILE, "\u{feff}allow = ['*'] # all\r\n");
        eventually("the edit applies", || !host.tool_names().is_empty());
        world.write(FILE, broken);
        eventually("the host is shut out", || host.tool_names().is_empty());
        assert!(host.refused("p__echo", json!({})).contains("`few` cannot be read"), "{broken}");
        assert!(world.fails(&words("connect --profile few")).contains("few.toml"));
    }
    world.ok(&words("profile remove few"));
    assert!(host.refused("p__echo", json!({})).contains("no profile is named `few`"));
    assert_eq!(other.call("p__echo", json!({"say": "still"})), "still");
}

#[test]
fn projects_and_tokens_have_profiles_which_only_take_away() {
    let world = with_puppet(Era::Modern, "");
    world.ok(&words("profile create default --allow p__echo --allow p__log"));
    world.ok(&words("profile create few --allow p__echo --allow p__link"));
    world.mkdir("work/inner");
    world.ok(&words("profile attach few work"));
    let names =
        |line: &str| Host::spawn(&mut world.command(&words(line)), Era::Modern).tool_names();
    assert_eq!(names("connect"), ["p__echo", "p__log"]);
    assert_eq!(names("connect --profile few"), ["p__echo", "p__link"]);
    assert_eq!(names("connect --project work/inner"), ["p__echo"]);

    let token = format!("Bearer {}", world.ok(&words("token create ci --profile few")).trim());
    let web = Web::start(&world);
    let ask = |session: &str, method: &str| {
        let params = json!({"protocolVersion": Era::Legacy.revision()});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        web.send(
            "POST",
            &[("Authorization", &token), ("Mcp-Session-Id", session)],
            &body.to_string(),
        )
    };
    let tools =
        ask(&ask("", "initialize").session, "tools/list").message().unwrap()["result"]["tools"]
            .take();
    assert_eq!((&tools[1]["name"], &tools[2]), (&json!("p__link"), &Value::Null));

    world.write(".local/share/mcpctl/projects.json", "{");
    assert!(world.fails(&["connect"]).contains("projects.json is damaged"));
}

#[test]
fn the_verbs_show_rules_and_keep_comments() {
    let world = two_puppets();
    world.mkdir("work");
    let mut shown = transcript(
        &world,
        &[
            "profile list",
            "profile create few --allow p__e* --allow q__log --ask p__echo --deny p__ecko",
            "profile create few",
            "profile create other --deny write_file",
            "profile attach few work",
            "profile show few",
            "tools --profile few --cost",
            "tools --profile fwe",
            "call q__echo --profile few",
            "call q__ecko",
            "call p__echo say=hi --profile few",
            "call p__echo say=hi --profile few --yes",
            "disable q",
            "tools q",
            "enable q",
        ],
    );
    world.write(FILE, "allow = [\n  \"p\", # mine\n  \"q\",\n]\n");
    shown +=
        &transcript(&world, &["profile set few --drop q --search", "profile set few --drop q"]);
    shown += &world.read(FILE);
    world.write(FILE, "allow = []\ndney = []\n");
    shown += &transcript(
        &world,
        &["profile list", "profile remove few", "profile detach work", "profile detach work"],
    );
    insta::assert_snapshot!(shown, @r#"
    $ mcpctl profile list
    There is no profile. Make one with `mcpctl profile create NAME --allow SERVER`.
    $ mcpctl profile create few --allow p__e* --allow q__log --ask p__echo --deny p__ecko
    Created few.
      allow      p__e*, q__log
      deny       p__ecko
      ask        p__echo
      offers     3 of 36 tools
    note: `p__ecko` matches nothing at present; did you mean `p__echo`?
    $ mcpctl profile create few
    error: there is a profile named `few` already
    hint: change it with `mcpctl profile set few`
    [exit 1]
    $ mcpctl profile create other --deny write_file
    error: invalid value 'write_file' for '--deny <PATTERN>': "write_file" is no pattern; write SERVER or SERVER__TOOL with * and ?, such as "git" or "*__delete*"

    For more information, try '--help'.
    [exit 2]
    $ mcpctl profile attach few work
    Attached few to ~/work.
    $ mcpctl profile show few
      file       ~/.config/mcpctl/profiles/few.toml
      used by    ~/work
      allow      p__e*, q__log
      deny       p__ecko
      ask        p__echo

    p__echo         (ask) Obeys.
    p__end_listens  Obeys.
    q__log          Obeys.

    SERVER  TOOLS   TOKENS
    p           2      ~52
    q           1      ~31
    (all)       3      ~83
    note: `p__ecko` matches nothing at present; did you mean `p__echo`?
    $ mcpctl tools --profile few --cost
    SERVER  TOOLS   TOKENS
    p           2      ~52
    q           1      ~31
    (all)       3      ~83
    note: this is under the profile few
    $ mcpctl tools --profile fwe
    error: no profile is named `fwe`
    hint: did you mean `few`?
    [exit 1]
    $ mcpctl call q__echo --profile few
    error: the profile few hides `q__echo`
    hint: see `mcpctl profile show few`
    [exit 1]
    $ mcpctl call q__ecko
    error: no approved tool is named `q__ecko`
    hint: did you mean `q__echo`?
    [exit 1]
    $ mcpctl call p__echo say=hi --profile few
    error: this needs your consent, and there is no terminal to ask on
    hint: run it again with `--yes`
    [exit 1]
    $ mcpctl call p__echo say=hi --profile few --yes
    hi
    $ mcpctl disable q
    Disabled q.
    $ mcpctl tools q
    No tool is offered.
    note: `q` is disabled; see `mcpctl enable q`
    $ mcpctl enable q
    Enabled q.
    $ mcpctl profile set few --drop q --search
    Changed few.
      allow      p
      offers     18 of 36 tools, through a search
    $ mcpctl profile set few --drop q
    error: `few` has no pattern `q`
    hint: `mcpctl profile show few` shows its rules
    [exit 1]
    allow = [
      "p", # mine
    ]
    search = true
    $ mcpctl profile list
    PROFILE  TOOLS  MODE      USED BY
    few      0      unusable  ~/work
    note: the hosts of `few` are offered nothing: ~/.config/mcpctl/profiles/few.toml:2: unknown field `dney`; did you mean `deny`?
    $ mcpctl profile remove few
    Removed few.
    note: ~/work still names it, and is offered nothing
    $ mcpctl profile detach work
    Detached few from ~/work.
    $ mcpctl profile detach work
    error: no profile is attached to ~/work
    hint: `mcpctl profile list` shows the folders that have one
    [exit 1]
    "#);
}

#[test]
fn a_rule_copied_from_tools_holds_for_a_host_with_shorter_names() {
    let world = World::new();
    world.quirk("p", "names", json!(["delete.every.single.thing"]));
    world.puppet("p", Era::Legacy.revision(), &[]);
    let names = |flags: &str| world.ok(&words(&format!("tools {flags}")));
    let listed = names("p");
    let name = listed.split_whitespace().find(|word| word.starts_with("p__delete")).unwrap();
    assert!(names("--max-name 24").contains("p__delete"));
    world.ok(&["profile", "create", "default", "--deny", name]);
    assert!(!names("--max-name 24").contains("p__delete"));
}
