//! Pi's odd entries, and the switches of its own MCP support.

use serde_json::{Value, json};

use super::{Trial, finding, odd, serve};
use crate::drivers::pi::package;
use crate::support::Home;

fn home_with(mut servers: Value) -> Home {
    let home = Home::pi();
    let entries = servers.as_object_mut().unwrap();
    entries.values_mut().for_each(|entry| entry["exposure"] = "direct".into());
    home.policy(&finding(&entries.keys().map(String::as_str).collect::<Vec<_>>()));
    home.write(".pi/agent/mcp.json", json!({"mcpServers": servers}).to_string());
    home
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn odd_entries() {
    let elsewhere = Home::new();
    let (_server, address) = serve(&elsewhere);
    let absent = format!("{address}/absent");
    let home = home_with(json!({
        "a": odd(json!({"timeout": "30"})), "b": odd(json!({"timeout": 0})), "c": odd(json!({"timeout": 30})),
        "d": odd(json!({"url": absent})), "e": odd(json!({"type": "stdio", "url": absent})),
    }));
    Trial::new(&home, "pi").gives(&[
        "server-invalid",
        "server-invalid",
        "yes",
        "server-failed",
        "server-failed",
    ]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn the_switches_of_pis_own_mcp_support() {
    let adapter = package("pi-mcp-adapter");
    for (own, in_project, expected) in [
        (json!({}), json!({"extensions": ["-builtin:mcp"]}), "mcp-off"),
        (json!({}), json!({"packages": [adapter]}), "mcp-off"),
        (json!({"extensions": ["!builtin:*"]}), json!({}), "mcp-off"),
        (json!({"packages": [{"source": adapter, "extensions": []}]}), json!({}), "yes"),
        (json!({"extensions": ["-builtin:mcp"]}), json!({"extensions": ["+builtin:mcp"]}), "yes"),
    ] {
        let home = home_with(json!({"odd": odd(json!({}))}));
        home.write(".pi/agent/settings.json", own.to_string())
            .write("project/.pi/settings.json", in_project.to_string());
        home.write(".pi/agent/trust.json", json!({home.path("project").as_str(): true}).to_string());
        Trial::new(&home, "pi").gives(&[expected]);
    }
}
