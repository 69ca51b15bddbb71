//! A server that costs next to nothing, so that what is measured is the way to it.

use std::cell::LazyCell;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use mcpctl_protocol::tasks::EXTENSION;
use mcpctl_protocol::{Message, Object, compose, quote};

pub const TOOLS: usize = 50;
/// This variable makes its list as long as that of so many servers.
pub const COPIES: &str = "BENCH_LIST_COPIES";
pub const NOTICES: usize = 10_000;
pub const OPENS: u32 = 5000;
pub const DOWNLOAD_BYTES: usize = 512 << 20;

const NAMED: [&str; 13] = [
    "small", "medium", "large", "records", "vast", "huge", "flood", "opens", "download", "dial",
    "ask", "task", "touch",
];
/// Like a source file: short lines, with quotes to escape.
const LINE: &str =
    "    let greeting = format!(\"Hello, {name}\"); // one of many lines like this\n";

static TOOL_LIST: LazyLock<String> = LazyLock::new(|| {
    let names = NAMED
        .map(String::from)
        .into_iter()
        .chain((NAMED.len()..TOOLS).map(|index| format!("tool_{index}")));
    let copies = std::env::var(COPIES).map_or(1, |copies| copies.parse().unwrap_or(1));
    let tools = compose::array(names.cycle().take(copies * TOOLS).map(|name| {
        let description = "Does one thing to the record at a path, and says what came of it. ".repeat(3);
        let schema = r#"{"type":"object","properties":{"path":{"type":"string","description":"Where it is"}},"required":["path"]}"#;
        format!(r#"{{"name":"{name}","description":"{description}","inputSchema":{schema}}}"#)
    }));
    format!(r#""tools":{tools}"#)
});
static SIZED: [LazyLock<String>; 4] = [
    LazyLock::new(|| text(20 << 10)),
    LazyLock::new(|| text(1 << 20)),
    LazyLock::new(|| text(5_000_000)),
    LazyLock::new(|| text(50_000_000)),
];
/// About 1 MiB of small values.
static RECORDS: LazyLock<String> = LazyLock::new(|| {
    let record = |id| {
        format!(
            r#"{{"id":{id},"name":"Zoë {id}","price":12.5,"tags":["a","b"],"open":true,"owner":null}}"#
        )
    };
    format!(
        r#""content":[],"structuredContent":{{"records":{}}}"#,
        compose::array((0..12_000).map(record))
    )
});

pub fn lines(bytes: usize) -> String {
    quote(&LINE.repeat(bytes / LINE.len()))
}

fn text(bytes: usize) -> String {
    format!(r#""content":[{{"type":"text","text":{}}}]"#, lines(bytes))
}

pub fn run(era: &str) -> io::Result<()> {
    let (mut input, mut output) =
        (BufReader::new(io::stdin()), BufWriter::new(super::client::file_of(io::stdout())?));
    let mut request = String::new();
    while input.read_line(&mut request)? > 0 {
        answer(era == "modern", &request, &mut output)?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
        request.clear();
    }
    Ok(())
}

pub fn answer(is_modern: bool, request: &str, output: &mut impl Write) -> io::Result<()> {
    let Ok(message) = Message::parse(request) else { return Ok(()) };
    if crate::dialogues::serve(is_modern, &message, output)? {
        return Ok(());
    }
    let Message::Request { id, method, params } = message else { return Ok(()) };
    let greeting = LazyCell::new(|| {
        let version = if is_modern {
            r#""supportedVersions":["2026-07-28"]"#
        } else {
            r#""protocolVersion":"2025-11-25""#
        };
        format!(
            r#"{version},"capabilities":{{"tools":{{}},"prompts":{{}},"resources":{{"subscribe":true}},"tasks":{{}},"extensions":{{"{EXTENSION}":{{}}}}}},"serverInfo":{{"name":"bench","version":"1"}}"#
        )
    });
    let members: &str = match &*method {
        "tools/call" => call(&params, output)?,
        "initialize" if !is_modern => &greeting,
        "server/discover" if is_modern => &greeting,
        "tools/list" => &TOOL_LIST,
        "prompts/list" => r#""prompts":[{"name":"review"}]"#,
        "prompts/get" => {
            r#""messages":[{"role":"user","content":{"type":"text","text":"Review it."}}]"#
        }
        "resources/list" => r#""resources":[{"uri":"bench://note","name":"note"}]"#,
        "resources/templates/list" => r#""resourceTemplates":[]"#,
        "resources/read" => r#""contents":[{"uri":"bench://note","text":"A note."}]"#,
        "ping" | "resources/subscribe" => "",
        _ => {
            return writeln!(
                output,
                "{}",
                compose::error(id, r#"{"code":-32601,"message":"No such method"}"#)
            );
        }
    };
    let kind = if is_modern { r#""resultType":"complete","# } else { "" };
    writeln!(output, "{}", compose::result(id, format_args!("{{{kind}{members}}}")))
}

fn call(params: &Object, output: &mut impl Write) -> io::Result<&'static str> {
    match &*params.string("name").unwrap_or_default() {
        "medium" => return Ok(&SIZED[0]),
        "large" => return Ok(&SIZED[1]),
        "vast" => return Ok(&SIZED[2]),
        "huge" => return Ok(&SIZED[3]),
        "records" => return Ok(&RECORDS),
        "flood" => {
            let envelope = params.object("_meta").unwrap_or_default();
            let token = envelope.get("progressToken").unwrap_or("0");
            for step in 0..NOTICES {
                writeln!(
                    output,
                    "{}",
                    compose::notification(
                        "notifications/progress",
                        format_args!(r#"{{"progressToken":{token},"progress":{step}}}"#)
                    )
                )?;
            }
        }
        "opens" => {
            (0..OPENS).try_for_each(|_| std::fs::File::open("/etc/ld.so.cache").map(drop))?
        }
        "download" => {
            let (mut stream, mut block) = (connect(params, b"L")?, vec![0; 256 << 10]);
            (0..DOWNLOAD_BYTES / block.len()).try_for_each(|_| stream.read_exact(&mut block))?;
        }
        "dial" => connect(params, b"S")?.read_exact(&mut [0])?,
        _ => {}
    }
    Ok(r#""content":[{"type":"text","text":"ok"}]"#)
}

/// The wish is for a long or a short answer.
fn connect(params: &Object, wish: &[u8]) -> io::Result<TcpStream> {
    let arguments = params.object("arguments").unwrap_or_default();
    let mut stream = TcpStream::connect(&*arguments.string("path").unwrap_or_default())?;
    stream.write_all(wish).map(|()| stream)
}
