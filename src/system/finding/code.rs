//! The code of every finding, with its explanation. Codes are stable across releases.

use serde::{Serialize, Serializer};

macro_rules! codes {
    ($($section:literal { $($name:ident $key:literal: $meaning:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $($(#[doc = $meaning] $name,)*)*
        }

        impl Code {
            pub fn key(self) -> &'static str {
                match self {
                    $($(Self::$name => $key,)*)*
                }
            }
        }
    };
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}

codes! {
    "Policies" {
        Policy "policy": "The policy is not valid.",
        Contradiction "contradiction": "Two rules want opposite things.",
        RuleLocked "rule-locked": "A later layer changes a locked rule, or a project's `[index]` gives way to yours.",
        LockWaiting "lock-waiting": "A locked rule's harness has no folder yet; it has one now, and needs an `--apply`.",
        ApplyDue "apply-due": "A locked rule's harness has no folder yet; it has one now, and needs an `--apply`.",
        NoPolicy "no-policy": "A hook found no policy that you chose on this machine.",
        RuleUnmatched "rule-unmatched": "A rule matches nothing.",
        RuleEmpty "rule-empty": "A rule asks for nothing.",
        Unsupported "unsupported": "A harness cannot express part of a rule.",
        ToolCase "tool-case": "A name is probably misspelt.",
        DottedKey "dotted-key": "A name is probably misspelt.",
        Limit "limit": "A [limit](safety.md#limits) is exceeded.",
        Untrusted "untrusted": "A project's policy is inert; trust could not be read or given.",
        Trust "trust": "A project's policy is inert; trust could not be read or given.",
        RunsProgram "runs-program": "`trust` names a program that `doctor` will run.",
        NotApproved "not-approved": "`doctor` did not start what a project names; a hook held back because of [a project's variable](projects.md#what-a-clone-cannot-do).",
        ProjectVariable "project-variable": "`doctor` did not start what a project names; a hook held back because of [a project's variable](projects.md#what-a-clone-cannot-do).",
        OutsideProject "outside-project": "A link would take a project's rule out of the project.",
        Outranked "outranked": "Another policy is chosen before this one.",
        PolicyExists "policy-exists": "`init` does not overwrite a file.",
        SchemaKept "schema-kept": "`init` does not overwrite a file.",
        LeftOut "left-out": "`init --from-live` could not describe something.",
        PlanNotEmpty "plan-not-empty": "`init --from-live` could not describe something.",
    }
    "Shared policies" {
        Git "git": "Git failed; the repository lacks the revision.",
        GitRevision "git-revision": "Git failed; the repository lacks the revision.",
        Unpinned "unpinned": "There is no pin yet; the lock file cannot be used.",
        LockFile "lock-file": "There is no pin yet; the lock file cannot be used.",
        NotCached "not-cached": "The cache lacks the commit, is damaged, or cannot be written.",
        CacheCorrupt "cache-corrupt": "The cache lacks the commit, is damaged, or cannot be written.",
        CacheUnwritable "cache-unwritable": "The cache lacks the commit, is damaged, or cannot be written.",
        OutsideRepository "outside-repository": "A fetched policy names a file outside its repository.",
        Pin "pin": "`update` moved a pin; it left the project's policy alone.",
        NotUpdated "not-updated": "`update` moved a pin; it left the project's policy alone.",
    }
    "Files" {
        Io "io": "A file or folder cannot be read, written or found.",
        ReadOnly "read-only": "A file or folder cannot be read, written or found.",
        Environment "environment": "A file or folder cannot be read, written or found.",
        MalformedFile "malformed-file": "A file cannot be understood, and is left alone.",
        UnsafeEdit "unsafe-edit": "The edit would change more than was asked for.",
        StrayMarker "stray-marker": "A closing marker has no opener.",
        OpenFence "open-fence": "A code fence never closes, and hides a block or a line from its rule.",
        HardLink "hard-link": "Other links to the file keep the old content.",
        Overwritten "overwritten": "A skill's copy held someone's changes, which its source replaces.",
        Relinked "relinked": "A file's name leads to another file, and [our claims do not pass to it](safety.md#links-and-profiles).",
        InTheWay "in-the-way": "A skill's file has become a folder, or the reverse. The same apply removes the old copy, then makes the new one.",
        NotExecutable "not-executable": "A skill's script became executable after it was copied. The copy keeps its mode.",
        Locked "locked": "Another program holds a lock, or keeps changing the file.",
        Contended "contended": "Another program holds a lock, or keeps changing the file.",
        Ledger "ledger": "The ledger is damaged, newer or missing.",
        Kept "kept": "Someone else's value stays.",
        NotUndone "not-undone": "One of our edits could not be taken back.",
        EditsElsewhere "edits-elsewhere": "A restore left edits outside its folders.",
        ChezmoiSource "chezmoi-source": "A chezmoi source cannot stand in for a harness's folder.",
        NoHarness "no-harness": "There is nothing to work on.",
        NothingToCheck "nothing-to-check": "There is nothing to work on.",
        FoldersOnly "folders-only": "The run covers only the named folders, or only `.claude.json`.",
        ServersOnly "servers-only": "The run covers only the named folders, or only `.claude.json`.",
        StaysAway "stays-away": "A rule is deleted, and what it took away is not given back. Said once.",
    }
    "Harnesses" {
        ServerOverridden "server-overridden": "A project's entry takes the server's place.",
        UnknownTool "unknown-tool": "The harness has no tool of that name.",
        StillOffered "still-offered": "A removed or hidden tool still reaches the model; it does if an extension or a plugin has such a tool.",
        MaybeOffered "maybe-offered": "A removed or hidden tool still reaches the model; it does if an extension or a plugin has such a tool.",
        HookUnreachable "hook-unreachable": "The session hooks will not run.",
        HooksOff "hooks-off": "The session hooks will not run.",
        GlueOutdated "glue-outdated": "The hooks are those of an earlier release. The next apply renews them.",
        LastTool "last-tool": "The change would leave an empty list in Pi, or one that names no tool in Claude Code.",
        UpdatesFrozen "updates-frozen": "An edit costs gentle-pi's updates; it was not made, so as to keep them.",
        ManagedFile "managed-file": "An edit costs gentle-pi's updates; it was not made, so as to keep them.",
        RunnerLacksTool "runner-lacks-tool": "The [runner](pi.md#runners) cannot give a tool; a project brings another runner.",
        RunnerOverridden "runner-overridden": "The [runner](pi.md#runners) cannot give a tool; a project brings another runner.",
        ToolLost "tool-lost": "An earlier run removed a tool that the rule would now leave.",
        AgentElsewhere "agent-elsewhere": "A removal does not reach an agent's file; a second runner does not read the overlay that holds it.",
        OverlayIgnored "overlay-ignored": "A removal does not reach an agent's file; a second runner does not read the overlay that holds it.",
        HiddenButDirect "hidden-but-direct": "A hidden server still offers a tool.",
        ProjectUntrusted "project-untrusted": "Pi does not trust the project yet.",
        NoProfile "no-profile": "There is no profile yet.",
        RowConflict "row-conflict": "The id is taken; no patch of ours can change the row.",
        RowOutOfReach "row-out-of-reach": "The id is taken; no patch of ours can change the row.",
        WouldBreak "would-break": "The change would stop the boot.",
        HeaderCut "header-cut": "`---` inside a value ends the agent's header.",
        PluginAgent "plugin-agent": "A plugin's agent keeps a tool that a rule removes.",
        PermissionsOff "permissions-off": "A managed setting voids a rule's permissions.",
        NoStandby "no-standby": "`skills/` cannot take the plugin that [restores lost hooks](sessions.md#if-a-tool-replaces-settingsjson).",
        AllowOutranked "allow-outranked": "An `ask` rule beats `allow`.",
        SettingType "setting-type": "A value would make, or makes, it ignore all its settings.",
        WouldVoidSettings "would-void-settings": "A value would make, or makes, it ignore all its settings.",
        SettingsVoid "settings-void": "A value would make, or makes, it ignore all its settings.",
    }
    "The index" {
        IndexFailed "index-failed": "A step failed, now or at the last attempt.",
        IndexFailedBefore "index-failed-before": "A step failed, now or at the last attempt.",
        IndexDamaged "index-damaged": "The index is damaged, and the policy lets none be built.",
        IndexForeign "index-foreign": "`.codegraph` or its database is a link or a special file.",
        IndexRefused "index-refused": "`adopt` cannot work here; git ignores a file to commit.",
        IndexIgnored "index-ignored": "`adopt` cannot work here; git ignores a file to commit.",
        NoIndex "no-index": "`ask` has nobody to ask, or got no answer.",
        NoDaemon "no-daemon": "`ask` has nobody to ask, or got no answer.",
        DaemonFailed "daemon-failed": "`ask` has nobody to ask, or got no answer.",
    }
    "Briefs" {
        BriefInvalid "brief-invalid": "The file is not a valid [brief](briefs.md#keys).",
        BriefInconsistent "brief-inconsistent": "Its keys contradict each other, or one has no usable value.",
        BriefPath "brief-path": "A path cannot be given to a child; a listed file or brief does not exist.",
        BriefTargetMissing "brief-target-missing": "A path cannot be given to a child; a listed file or brief does not exist.",
        BriefUnfocused "brief-unfocused": "It has over four vetted paths; the child may rewrite its gate. Both only warn.",
        GateEditable "gate-editable": "It has over four vetted paths; the child may rewrite its gate. Both only warn.",
        LanesOverlap "lanes-overlap": "Two lanes share a file; a brief in `after` is not given, and is taken as done.",
        LaneAssumed "lane-assumed": "Two lanes share a file; a brief in `after` is not given, and is taken as done.",
        ChildDelegates "child-delegates": "A child tried to check or run a brief.",
        LaneSkipped "lane-skipped": "A brief that this one waits for was not accepted.",
        ChildUnstarted "child-unstarted": "Pi ended before it had the task, as it does for an unknown provider.",
        ChildFailed "child-failed": "Pi or its model failed; the child said ABORT; its time ran out.",
        ChildAborted "child-aborted": "Pi or its model failed; the child said ABORT; its time ran out.",
        ChildTimeout "child-timeout": "Pi or its model failed; the child said ABORT; its time ran out.",
        EchoMissing "echo-missing": "The child did not confirm its limits.",
        RecordMissing "record-missing": "The check's record is not there, is damaged or newer, or is not the one that `--record` names.",
        RecordUnreadable "record-unreadable": "The check's record is not there, is damaged or newer, or is not the one that `--record` names.",
        RecordReplaced "record-replaced": "The check's record is not there, is damaged or newer, or is not the one that `--record` names.",
        BriefChanged "brief-changed": "The brief was changed after its check.",
        OutOfScope "out-of-scope": "A file changed in a way that no brief allows.",
        IndexChanged "index-changed": "So did git's index, or its commits or branch.",
        HistoryChanged "history-changed": "So did git's index, or its commits or branch.",
        RefChanged "ref-changed": "Another worktree or a tool moved a ref of its own. It only warns.",
        GateFailed "gate-failed": "The gate failed, or its time ran out.",
        GateTimeout "gate-timeout": "The gate failed, or its time ran out.",
        LargeDeletion "large-deletion": "The [warnings](briefs.md#verification) about work that is in scope.",
        DanglingReference "dangling-reference": "The [warnings](briefs.md#verification) about work that is in scope.",
        EditReverted "edit-reverted": "The [warnings](briefs.md#verification) about work that is in scope.",
        IgnoredChanged "ignored-changed": "The [warnings](briefs.md#verification) about work that is in scope.",
        GateWrote "gate-wrote": "The [warnings](briefs.md#verification) about work that is in scope.",
    }
    "The doctor" {
        ProgramMissing "program-missing": "The server's `command` is not on `PATH`, or names no program.",
        ProgramVersion "program-version": "The server's program does not meet its entry in `[requires]`.",
        ServerFolderMissing "server-folder-missing": "The server's `cwd` is no folder.",
        DirectModeBlocked "direct-mode-blocked": "A CodeGraph server with `CODEGRAPH_NO_DAEMON` would exit, because a live daemon, direct server or rebuild holds `.codegraph/writer.pid` in the project or under the server's `--path`. The holder can be a session of the same harness.",
        ServerFailed "server-failed": "With `--probe`: the server did not start, could not be reached, or refused.",
        ServerTimeout "server-timeout": "With `--probe`: the server listed no tools in time.",
        NoSuchTool "no-such-tool": "With `--probe`: the server does not list the tool.",
        VersionUnknown "version-unknown": "A required program told no version in time.",
        DirectModeMixed "direct-mode-mixed": "One CodeGraph server runs in direct mode and another uses the daemon, so whichever starts second suffers.",
        ServerNotProbed "server-not-probed": "The verdict rests on the files alone: the entry holds code or a command's output, the server wants a sign-in or redirects to another host, `curl` is missing, or work on its index outlasts `--timeout`.",
        ServerMissing "server-missing": "`mcp.json` has no such server, disables it, or holds an entry that Pi drops.",
        ServerDisabled "server-disabled": "`mcp.json` has no such server, disables it, or holds an entry that Pi drops.",
        ServerInvalid "server-invalid": "`mcp.json` has no such server, disables it, or holds an entry that Pi drops.",
        ServersUnreadable "servers-unreadable": "`mcp.json` is not strict JSON, so Pi starts none of its servers.",
        McpOff "mcp-off": "`-builtin:mcp` or pi-mcp-adapter turns Pi's own MCP support off.",
        ToolNotDirect "tool-not-direct": "The tool's exposure is not `direct`.",
        ServerHidden "server-hidden": "The tool's exposure is not `direct`.",
        VariableUnset "variable-unset": "`env` or `headers` refers to a variable that is unset or empty.",
        ToolUnlisted "tool-unlisted": "No entry of the agent's `tools` matches.",
        NoToolList "no-tool-list": "The list is absent or empty.",
        ToolMisread "tool-misread": "gentle-shell reads the list differently from YAML, for instance taking a comment for part of a name.",
        ToolMisspelled "tool-misspelled": "Pi renames the tool, as when it ends a name of over 64 characters with a hash. The message gives the name to grant.",
        ByteOrderMark "byte-order-mark": "gentle-shell sees no header after a BOM.",
        AgentNotLoaded "agent-not-loaded": "The file has no body, or its list has a name that starts with `+` or `-`.",
        AgentShadowed "agent-shadowed": "A file of the same `name` in `subagents/` or in the project's `.pi/` is used instead, and lacks the tool.",
        OverlayRemoves "overlay-removes": "An overlay of gentle-pi 4.9 or later removes the tool. In rising priority: `agent-overlays.d/*.json`, `tools.json`, the project's `.pi/gentle-ai/tools.json`.",
        BootFails "boot-fails": "The profile does not start.",
        ServerInPreset "server-in-preset": "Only the sessions of one agent preset have the server.",
        DelegationFails "delegation-fails": "The subagent's `toolFilter` names a tool that does not exist.",
        ToolDenied "tool-denied": "A `deny` list or rule holds the tool.",
        ToolDisallowed "tool-disallowed": "The agent's `disallowedTools` holds the tool.",
        ToolDeferred "tool-deferred": "The model gets the tool only after searching for it.",
        ServerUnapproved "server-unapproved": "A project's server is not approved, or the settings bar the server.",
        ServerDenied "server-denied": "A project's server is not approved, or the settings bar the server.",
        AgentDenied "agent-denied": "A deny rule bars the agent, its file does not load, or another file takes its place.",
    }
    "Subagents" {
        EmptyTask "empty-task": "The call is refused, and nothing starts.",
        RoleUnknown "role-unknown": "The call is refused, and nothing starts.",
        Model "model": "The call is refused, and nothing starts.",
        NestedSubagent "nested-subagent": "The call is refused, and nothing starts.",
        Tmux "tmux": "Pi or tmux is not on `PATH`; tmux could not start or show the subagent.",
        NoKey "no-key": "Pi has no key for the model. A chain's models are all checked before its first step.",
        SubagentFailed "subagent-failed": "The model gave an error, reached its limit on output, or said nothing.",
        SubagentDied "subagent-died": "Its Pi did not start, was quit or was killed. The message quotes its screen.",
        SubagentStopped "subagent-stopped": "It was interrupted or stopped, or its pane was closed.",
        SubagentTimeout "subagent-timeout": "`--timeout` passed, or Pi had not taken up the task after two minutes.",
        SubagentUnknown "subagent-unknown": "The id names no running subagent, or several.",
        Glue "glue": "The extension that Pi has loaded does not fit this release. Apply, then `/reload`.",
        SubagentConflict "subagent-conflict": "Pi has [another `subagent` tool](#another-subagent-tool).",
    }
}
