//! What a rule took away: it outlasts the rule, and a restore returns it only to where it came from.

use super::*;
use crate::gentle_shell::{OVERLAY, shipped};

const CLAUDE_AGENT: &str = ".claude/agents/scout.md";
const TAKE_BASH: &str = "[agents.a]\ntools.remove = ['Bash']\n";
const GIVE_BASH: &str = "[agents.b]\ntools.add = ['Bash']\n";

fn claude_agent(lines: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{lines}---\nLook around.\n")
}

fn claude_home(lines: &str) -> Home {
    let home = Home::volatile();
    home.write(CLAUDE_AGENT, claude_agent(lines));
    home
}

#[test]
fn a_list_that_an_installer_replaced_gets_nothing_back() {
    for list in ["Read, Bash, Write", "Bash, Write, Read"] {
        for apply_between in [false, true] {
            let home = claude_home(&format!("tools: {list}\n"));
            converge(&home, &["[agents.a]\ntools.remove = ['Bash', 'Write']\n"]);
            home.write(CLAUDE_AGENT, claude_agent("tools: Grep, Glob\n"));
            if apply_between {
                home.apply();
            }
            home.restore().says("is not put back");
            assert_eq!(home.read(CLAUDE_AGENT), claude_agent("tools: Grep, Glob\n"));
        }
    }
}

#[test]
fn an_installers_own_denial_is_not_lifted() {
    let (home, installed) = (claude_home(""), claude_agent("disallowedTools: Write, Bash\n"));
    converge(&home, &[TAKE_BASH]);
    home.write(CLAUDE_AGENT, &installed).restore().says("the tools denied by Bash in disallowedTools");
    assert_eq!(home.read(CLAUDE_AGENT), installed);
}

#[test]
fn a_tool_that_the_user_gave_back_and_took_again_stays_away() {
    for rules in ["", GIVE_BASH] {
        let home = claude_home("tools: Read, Bash\n");
        converge(&home, &[TAKE_BASH]);
        converge(&home, &[]);
        converge(home.edit(CLAUDE_AGENT, "Read", "Read, Bash"), &[rules]);
        home.edit(CLAUDE_AGENT, ", Bash", "").restore();
        assert_eq!(home.read(CLAUDE_AGENT), claude_agent("tools: Read\n"));
    }
}

#[test]
fn a_tool_that_the_user_took_and_gave_again_is_theirs() {
    let home = claude_home("tools: Read\n");
    converge(&home, &[GIVE_BASH]);
    converge(home.edit(CLAUDE_AGENT, ", Bash", ""), &[TAKE_BASH]);
    converge(home.edit(CLAUDE_AGENT, "Read", "Read, Bash"), &[]);
    assert_eq!(home.read(CLAUDE_AGENT), claude_agent("tools: Read, Bash\n"));
}

#[test]
fn a_new_file_in_place_of_a_deleted_one_gets_nothing_back() {
    let home = claude_home("tools: Read, Bash\n");
    converge(&home, &[TAKE_BASH]);
    std::fs::remove_file(home.path(CLAUDE_AGENT)).unwrap();
    home.apply();
    assert_nothing_is_claimed(&home);
    home.write(CLAUDE_AGENT, claude_agent("tools: Read\n")).restore();
    assert_eq!(home.read(CLAUDE_AGENT), claude_agent("tools: Read\n"));
}

#[test]
fn a_variable_stays_away_until_a_restore() {
    let (home, original) =
        (home(), r#"{"mcpServers": {"docs": {"command": "docs", "env": {"OLD_TOKEN": "x"}}}}"#);
    converge(home.write(MCP, original), &["[mcp.docs]\nenv.OLD_TOKEN = false\n"]);
    home.policy("").apply().says("stays away: key mcpServers.docs.env.OLD_TOKEN");
    home.apply().never_says("stays away");
    assert!(!home.read(MCP).contains("OLD_TOKEN"));
    home.restore();
    assert_eq!(home.read(MCP), original);
}

#[test]
fn a_denial_stays_until_a_restore_or_a_grant() {
    for is_granted in [false, true] {
        let home = claude_home("");
        converge(&home, &[TAKE_BASH]);
        home.policy("").apply().says("stays away: Bash in disallowedTools");
        assert_eq!(home.read(CLAUDE_AGENT), claude_agent("disallowedTools: Bash\n"));
        if is_granted {
            converge(&home, &[GIVE_BASH]);
        } else {
            home.restore();
        }
        assert_eq!(home.read(CLAUDE_AGENT), claude_agent(""));
        assert_nothing_is_claimed(&home);
    }
}

#[test]
fn an_overlays_removal_stays_until_a_restore_or_a_grant() {
    for is_granted in [false, true] {
        let home = shipped("4.9.0", AGENT, &agent("read, bash"));
        converge(&home, &[NO_BASH, GREP]);
        home.policy("").apply().says("stays away: bash in scout.remove");
        assert_eq!(home.json(OVERLAY), json!({"scout": {"remove": ["bash"]}}));
        if is_granted {
            converge(&home, &["[agents.b]\ntools.add = ['bash']\n"]);
            assert!(!home.exists(OVERLAY) || home.json(OVERLAY)["scout"]["remove"].is_null());
        }
        home.restore();
        assert!(!home.exists(OVERLAY));
    }
}

#[test]
fn another_agent_with_an_equal_list_gets_nothing_back() {
    let installed = "---\nname: scout\ndescription: Only reads.\ntools: Read\n---\nRead, and no more.\n";
    for (lines, rule) in [("", "[agents.a]\ntools.exactly = ['Read']\n"), ("tools: Read, Bash\n", TAKE_BASH)]
    {
        let home = claude_home(lines);
        converge(&home, &[rule]);
        home.write(CLAUDE_AGENT, installed).apply();
        home.restore().says("is not put back");
        assert_eq!(home.read(CLAUDE_AGENT), installed);
    }
}
