//! Generated homes that an earlier release has edited, and was killed in. The fixtures hold the few that
//! every run checks.

use super::*;

/// Runs the earlier release, and kills it before its nth rename if it gets that far.
fn apply_earlier(home: &Home, policy: &str, rename: usize) {
    let earlier = std::env::var("RECONCILE_EARLIER").expect("RECONCILE_EARLIER names the program");
    let kill = format!("inject=?rename,?renameat,renameat2:signal=KILL:when={rename}");
    let mut strace = home.policy(policy).program(which::which("strace").unwrap().to_str().unwrap());
    let run = home.finish(strace.args(["-qq", "-o", "/dev/null", "-e", &kill, &earlier, "--apply"]));
    assert!(home.exists(crate::support::STATE) || run.stderr.is_empty() || run.status == Some(2), "{run}");
}

proptest! {
    #![proptest_config(config())]

    #[test]
    #[ignore = "needs strace, and an earlier release in RECONCILE_EARLIER"]
    fn a_home_of_an_earlier_release_is_converged_pruned_and_restored(
        files in generate::home(),
        policies in policies(2),
        rename in 1..20usize,
        stages in 0..3,
    ) {
        let home = build(&files);
        let before = home.tree();
        let (last, earlier) = policies.split_last().unwrap();
        earlier.iter().for_each(|policy| apply_earlier(&home, policy, 1000));
        apply_earlier(&home, last, rename);
        let stamps = home.stamps();
        let check = home.run(&["--check", "--format", "json"]);
        prop_assert!(!check.codes().contains(&"ledger".to_owned()) && home.stamps() == stamps, "{}", check);
        for policy in [last, ""].into_iter().take(stages as usize) {
            apply(&home, policy);
        }
        home.restore();
        prop_assert_eq!(home.tree(), before);
    }
}
