//! The limits on bytes.

use mcpctl_protocol::MAX_MESSAGE;

use super::peers::RESULT;
use super::rig::Rig;

#[test]
fn a_peer_that_does_not_read_is_sent_no_more() {
    let rig = Rig::new();
    let host = rig.legacy();
    let process = rig.idle(&host, "a");
    host.lags(8 << 20);
    process.asks("q", "elicitation/create");
    process.gets_error("not keeping up");
    process.lags(MAX_MESSAGE + 1);
    host.calls("a__plain");
    host.gets_error("not reading");
    process.hangs_up();
}

#[test]
fn nothing_is_sent_at_which_the_host_would_disconnect() {
    let rig = Rig::new();
    let host = rig.modern();
    host.says("'id':0,'method':'ping'");
    host.says("'id':0,'method':'initialize','params':{'protocolVersion':'x','clientInfo':{'name':'claude-code'}}");
    for _ in 0..2 {
        host.gets(RESULT);
    }
    let (process, call) = rig.busy(&host, "a");
    process.answers(&call, &format!("{{'x':'{}'}}", "x".repeat(16_000_000)));
    host.gets_error("over 16 MB");
}
