//! One policy, with one agent and one server, furnishes all six harnesses.

use crate::drivers::{
    ECHO_SERVER, Model, Project, Reply, Request, Supervise, claude, codex, dsh, gemini, opencode, pi,
};
use crate::support::Home;

const TASK: &str = "Find the light.";
const PROMPT: &str = "Walk the coast.";
const ONE: &str = "mcp__echo__one";

fn write_policy(home: &Home) {
    let agent = format!("---\nname: walker\ndescription: Walks\ntools: Read, {ONE}\n---\n{PROMPT}\n");
    home.write(".config/reconcile/walker.md", agent).policy(&format!(
        "harnesses = ['pi', 'dsh', 'claude', 'codex', 'opencode', 'gemini']\n\
         [mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one']\nexpose.one = 'direct'\nallow = true\n\
         [agents.walker]\nsource = 'walker.md'\ncodex.tools.exactly = ['*']\n"
    ));
}

/// A model that makes one call in the main session, and nothing else.
fn delegating(call: Reply) -> Model {
    Model::new(move |request| {
        let is_first = request.asks("Delegate.") && request.results().is_empty();
        if is_first { call.clone() } else { Reply::text("Done.") }
    })
}

#[track_caller]
fn assert_furnished(model: &Model) {
    let main = model.find(|request| request.asks("Delegate."));
    let walker = model.find(|request| request.system().contains(PROMPT));
    assert!(main.offers(ONE) && walker.offers(ONE), "{:?} {:?}", main.tools(), walker.tools());
}

fn holds_the_prompt(request: &Request) -> bool {
    request.body.to_string().contains(PROMPT)
}

#[test]
#[ignore = "needs all six harnesses: tests/real/run.sh"]
fn one_agent_and_one_server_reach_all_six_harnesses() {
    let home = Home::pi();
    let project = Project::new(home.folder(".claude").folder(".codex").folder(".config/opencode"));
    // DSH needs a profile, and Gemini CLI starts servers only in a trusted folder.
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    gemini::trust(&project);
    write_policy(&home);
    let bare = home.tree();
    project.apply(&[]);
    home.restore();
    assert_eq!(home.tree(), bare);
    assert_eq!(home.path(".config/opencode").read_dir().unwrap().count(), 0);
    project.apply(&[]);

    let model = Model::agreeable();
    pi::headless(&project, &model, &[], "Delegate.").run().exits(0);
    pi::subagent(&project, &model, "walker", TASK).exits(0);
    assert_furnished(&model);

    let model = delegating(dsh::delegate("walker", TASK));
    dsh::headless(&project, &model, &[], "Delegate.").run().exits(0);
    assert_furnished(&model);

    let model = delegating(claude::delegate("walker", TASK));
    claude::headless(&project, &model, &[], "Delegate.").run().exits(0);
    assert_furnished(&model);

    let [main, walker] = codex::first_requests(&project, Some("walker")).map(Option::unwrap);
    assert!(codex::offers(&main, ONE) && codex::offers(&walker, ONE) && holds_the_prompt(&walker));

    let session = opencode::Session::start(&project, &["walker"], TASK);
    let (main, walker) = (session.of("main"), session.of("walker"));
    assert!(main.offers("echo_one") && walker.offers("echo_one") && holds_the_prompt(walker));

    let firsts = gemini::Firsts::of(&project, &["walker"]);
    assert_eq!(["", "walker"].map(|agent| firsts.offers(agent, "mcp_echo_one")), [Some(true); 2]);
    assert!(firsts.text("walker").contains(PROMPT));

    // All six have run by now, and what they wrote is no drift.
    project.reconcile(&["--check"]).exits(0);
    let report = project.reconcile(&["doctor", "--format", "json"]).exits(0).json();
    for harness in ["pi", "dsh", "claude", "codex", "opencode", "gemini"] {
        let mut offers = report["offers"].as_array().unwrap().iter();
        let is_offered = offers.any(|row| row["harness"] == harness && row["offered"] == true);
        assert!(is_offered, "{harness}: {report:#}");
    }
}
