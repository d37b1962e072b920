//! No good checkpoint is lost: not to another run, a damaged one, a second job or a network's file system.

use crate::common::{Named, Suite, can_run, is_installed};
use crate::named;
use crate::workspace::{Workspace, wait_until};
use corpuscle::Backend;
use std::collections::HashSet;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

/// 108 atoms, with checkpoints at the steps 1 and 2.
const FIRST_RUN: &str = "--cells 3 --steps 2 --checkpoint a --checkpoint-every 1";

fn another_runs_checkpoints_are_set_aside(ranks: usize) {
    for start in ["--cells 4", "--restart b"] {
        let space = Workspace::new();
        space.md(1, FIRST_RUN).succeeds();
        space.md(1, "--cells 4 --steps 0 --checkpoint b").succeeds();
        let outcome = space.md(ranks, &format!("{start} --steps 4 --checkpoint a --checkpoint-every 1"));
        assert_eq!(outcome.stderr.matches("a/set-aside-000001, a/set-aside-000002").count(), 1, "{outcome:?}");
        outcome.succeeds();
        assert_eq!(space.listing("a"), "checkpoint-000005 checkpoint-000006 set-aside-000001 set-aside-000002");
        assert_eq!(space.restart_from("a"), [4, 256]);
        assert_eq!(space.restart_from("a/set-aside-000002"), [2, 108]);
    }
}

fn a_chain_of_restarts_keeps_two() {
    let space = Workspace::new();
    space.md(1, FIRST_RUN).succeeds();
    std::os::unix::fs::symlink("a", space.path("link")).unwrap();
    for start in ["a", "./link/", "a/checkpoint-000004/"] {
        let outcome = space.md(1, &format!("--restart {start} --steps 1 --checkpoint a"));
        assert!(!outcome.stderr.contains("note"), "{outcome:?}");
    }
    assert_eq!(space.listing("a"), "checkpoint-000004 checkpoint-000005");
}

fn what_the_user_put_there_stays() {
    let space = Workspace::new();
    space.md(1, FIRST_RUN).succeeds();
    space.md(1, "--cells 4 --steps 0 --checkpoint b").succeeds();
    fs::remove_dir_all(space.path("a/checkpoint-000001")).unwrap();
    fs::rename(space.path("b/checkpoint-000001"), space.path("a/checkpoint-000001")).unwrap();
    for name in ["a/checkpoint-000002/notes", "a/checkpoint.old", "a/set-aside-000001"] {
        fs::write(space.path(name), "mine").unwrap();
    }
    space.md(1, "--restart a --steps 2 --checkpoint a --checkpoint-every 1").succeeds();
    assert_eq!(space.restart_from("a/set-aside-000002"), [0, 256]);
    for name in ["a/set-aside-000003/notes", "a/checkpoint.old", "a/set-aside-000001"] {
        assert_eq!(fs::read_to_string(space.path(name)).unwrap(), "mine");
    }
}

fn the_last_good_checkpoint_outlives_a_damaged_one(ranks: usize) {
    let space = Workspace::new();
    space.md(1, FIRST_RUN).succeeds();
    fs::write(space.path("a/checkpoint-000002/part-000000"), "cut").unwrap();
    space.md(ranks, "--restart a/checkpoint-000001 --steps 5 --checkpoint a").succeeds();
    assert_eq!(space.listing("a"), "checkpoint-000001 checkpoint-000003 set-aside-000002");
    assert_eq!(space.restart_from("a/checkpoint-000001"), [1, 108]);
}

fn a_second_job_is_refused_until_the_first_is_killed() {
    let space = Workspace::new();
    let first = space.start("--cells 3 --checkpoint a", &[]);
    space.md(1, FIRST_RUN).fails_with("a: another run is writing its checkpoints there");
    drop(first);
    space.md(1, FIRST_RUN).succeeds();
    assert_eq!(space.listing("a"), "checkpoint-000001 checkpoint-000002");
}

fn without_locks_two_jobs_both_keep_their_checkpoints() {
    for locks in ["missing", "local"] {
        let space = Workspace::with_stand_in();
        let mut first = space.start("--cells 3 --checkpoint a --checkpoint-every 20", &[("LOCKS", locks)]);
        wait_until(|| space.listing("a").contains("checkpoint-0"));
        // It is refused if it happens to start in the middle of the other's write.
        let second = "--cells 4 --steps 30 --checkpoint a --checkpoint-every 1";
        wait_until(|| space.md_with(1, second, &[("LOCKS", locks)]).code == Some(0));
        assert!(first.0.try_wait().unwrap().is_none());
        drop(first);
        let listing = space.listing("a");
        let whole = listing.split(' ').filter(|name| !name.contains('.'));
        let found: Vec<_> = whole.map(|name| space.restart_from(&format!("a/{name}"))).collect();
        assert!(found.contains(&[29, 256]) && found.contains(&[30, 256]) && found.len() <= 5, "{found:?}");
        assert!(found.iter().any(|[_, atoms]| *atoms == 108), "{found:?}");
    }
}

fn no_temporary_name_is_used_twice(ranks: usize) {
    let space = Workspace::with_stand_in();
    for _ in 0..2 {
        space.md_with(ranks, FIRST_RUN, &[("FILES", "part-000000"), ("LOG", "log")]).succeeds();
    }
    let log = fs::read_to_string(space.path("log")).unwrap();
    let paths: HashSet<_> =
        log.lines().filter(|line| line.contains(" write ")).map(|line| line.splitn(5, ' ').last().unwrap()).collect();
    assert_eq!(paths.len(), 4, "{log}");
}

fn a_part_that_does_not_arrive_is_an_error(ranks: usize) {
    let space = Workspace::with_stand_in();
    space.md(1, FIRST_RUN).succeeds();
    let before = space.contents();
    let part = format!("part-{:06}", ranks - 1);
    for (fault, file, cause) in [
        ("lose", &*part, "but it has 1"),
        ("close", &part, "quota"),
        ("fsync", &part, "quota"),
        ("close", "manifest", "quota"),
    ] {
        space
            .md_with(ranks, "--restart a --steps 1 --checkpoint a", &[("FAULT", fault), ("FILES", file)])
            .fails_with(cause);
        assert!(space.contents() == before, "{fault} {file}");
    }
}

fn a_kill_at_any_rename_leaves_nothing_for_long() {
    let space = Workspace::with_stand_in();
    space.md(1, FIRST_RUN).succeeds();
    let restart = "--restart a --steps 1 --checkpoint a";
    for spared in ["0", "1", "1", "0"] {
        let killed = [("LOCKS", "missing"), ("FAULT", "kill"), ("FILES", ""), ("SPARED", spared)];
        assert_ne!(space.md_with(1, restart, &killed).code, Some(0));
        assert_eq!(space.listing("a").matches(".partial").count(), 1);
    }
    space.md(1, restart).succeeds();
    assert_eq!(space.listing("a"), "checkpoint-000004 checkpoint-000005");
}

fn another_nodes_unfinished_checkpoint_stays_for_a_day() {
    let space = Workspace::new();
    let unfinished = space.path("a/checkpoint.00000001-1-1-0123456789abcdef.partial");
    fs::create_dir_all(&unfinished).unwrap();
    space.md(1, FIRST_RUN).succeeds();
    File::open(&unfinished).unwrap().set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    space.md(1, FIRST_RUN).succeeds();
    assert!(!unfinished.exists());
}

pub fn add(suite: &mut Suite) {
    let has_cc = is_installed("cc");
    for ranks in [1, 3] {
        let mut add = |tests: Named<fn(usize)>, is_possible: bool| {
            for &(name, test) in tests {
                let is_possible = is_possible && can_run(Backend::Cpu, ranks);
                suite.test(format!("kept_checkpoints::{name}::{ranks}_ranks"), is_possible, move || test(ranks));
            }
        };
        add(named![another_runs_checkpoints_are_set_aside, the_last_good_checkpoint_outlives_a_damaged_one], true);
        add(named![no_temporary_name_is_used_twice, a_part_that_does_not_arrive_is_an_error], has_cc);
    }
    let mut add = |tests: Named<fn()>, is_possible: bool| {
        for &(name, test) in tests {
            suite.test(format!("kept_checkpoints::{name}"), is_possible, test);
        }
    };
    add(named![a_chain_of_restarts_keeps_two, what_the_user_put_there_stays], true);
    add(named![a_second_job_is_refused_until_the_first_is_killed], true);
    add(named![another_nodes_unfinished_checkpoint_stays_for_a_day], true);
    add(
        named![without_locks_two_jobs_both_keep_their_checkpoints, a_kill_at_any_rename_leaves_nothing_for_long],
        has_cc,
    );
}
