//! Checks, reviews, repairs, and the choice between attempts.

use super::*;

const CHECK: &str = "echo the answer is $(cat answer.txt); grep -qx 42 answer.txt";
const RIVALS: &str = "Find the answer";
const FINDING: &str = "Find the answer, and explain it";
const HOPELESS: &str = "Find the answer in the dark";
const IDLE: &str = "Think about the answer";

fn script(turn: &Turn) -> Step {
    let lacks_reason = !turn.section("diff").contains("+Six times seven");
    match (turn.task.as_str(), turn.duty) {
        (RIVALS, Duty::Execute) => {
            let answer = match turn.model.as_str() {
                "wrong" => "41\n",
                "wordy" => "42\nand\nmuch\nmore\n",
                _ => "42\n",
            };
            turn.play([write("answer.txt", answer)], "Found by a hunch.")
        }
        (FINDING, Duty::Execute) => turn.play([write("answer.txt", "42\n")], "Found."),
        (FINDING, Duty::Review) if lacks_reason => {
            say("answer.txt:1 has no reason.\n\n**VERDICT: changes needed**")
        }
        (FINDING, Duty::Repair) => turn.play([write("why.txt", "Six times seven\n")], "Explained."),
        (HOPELESS, Duty::Execute | Duty::Repair) => {
            turn.play([shell("echo 7 >> answer.txt")], "All the tests pass now.")
        }
        _ => turn.as_usual(),
    }
}

/// The first turn of each of that duty's jobs.
fn jobs(model: &ScriptedModel, task: &str, duty: Duty) -> Vec<Turn> {
    model.turns(task, duty).into_iter().filter(|turn| turn.calls.is_empty()).collect()
}

#[test]
fn attempts_on_several_models_are_reviewed_by_others_and_the_best_is_delivered() {
    let model = ScriptedModel::for_runs(script);
    let deployments = ["wrong", "wordy", "brief", "spare"].map(|name| model.deployment(name));
    let team = team(&format!("{}standby = true", deployments.concat()));
    let (user, _worker) = (&team.user, team.worker());
    let id = user.start_run(&["-y", "--attempts", "3", "--repairs", "0", "--check", CHECK, RIVALS]);
    let summary = wait(user, &id).succeeded().stdout;
    assert_eq!(user.delivered(&id, "answer.txt"), "42\n");
    for row in
        ["| 1 | wrong | 0 of 1 |", "| 2 | wordy | 1 of 1 |", "| 3, this one | brief | 1 of 1 |"]
    {
        assert_has(&summary, row);
    }
    assert_has(&summary, "Written by brief. An agent on wrong approved");
    assert!(model.requests().iter().all(|request| request.body["model"] != "spare"));

    let reviews = jobs(&model, RIVALS, Duty::Review);
    assert_eq!((reviews.len(), jobs(&model, RIVALS, Duty::Repair).len()), (3, 0));
    for review in reviews {
        let (author, checks) = match review.section("diff") {
            diff if diff.contains("+41") => ("wrong", "Fails"),
            diff if diff.contains("+much") => ("wordy", "Passes"),
            _ => ("brief", "Passes"),
        };
        assert_ne!(review.model, author);
        assert_has(review.section("checks"), checks);
        assert!(!review.prompt.contains("hunch") && !review.tools.contains(&"shell".to_owned()));
    }
}

#[test]
fn findings_go_back_for_a_bounded_number_of_repairs_and_failing_checks_fail_the_run() {
    let model = ScriptedModel::for_runs(script);
    let team = team(&model.deployment("scripted"));
    let (user, _worker) = (&team.user, team.worker());
    let [mended, hopeless, idle] = [FINDING, HOPELESS, IDLE]
        .map(|task| user.start_run(&["--yes", "--repairs", "2", "--check", CHECK, task]));

    assert_has(&wait(user, &mended).succeeded().stdout, "After review: Explained.");
    assert_eq!(changes(user, &mended), "A\tanswer.txt\nA\twhy.txt\n");
    let [repair] = jobs(&model, FINDING, Duty::Repair).try_into().unwrap();
    assert_has(repair.section("feedback"), "answer.txt:1 has no reason.");

    // Neither the author's word nor the reviewer's approval outweighs a check.
    let summary = wait(user, &hopeless).failed_with("checks fail on its branch").stdout;
    assert_has(&summary, "**fails**, as it did before the change");
    assert_has(&summary, "the answer is 7 7 7");
    assert_eq!(user.delivered(&hopeless, "answer.txt"), "7\n7\n7\n");
    let repairs = jobs(&model, HOPELESS, Duty::Repair);
    assert_eq!((repairs.len(), jobs(&model, HOPELESS, Duty::Review).len()), (2, 3));
    assert_has(repairs[1].section("checks"), "the answer is 7 7");
    let status = user.run_status(&hopeless);
    assert_eq!(status["state"], "failed");
    assert_eq!(status["checks"], json!([{ "command": CHECK, "passed": false }]));

    wait(user, &idle).failed_with("no file was changed");
    assert_eq!(user.run_status(&idle)["branch"], Value::Null);
}

#[test]
fn a_small_model_has_its_plan_made_for_it_and_is_shown_the_diff_to_review() {
    let model = ScriptedModel::with(|request| match request["messages"].to_string() {
        asked if asked.contains("must be edited") => say(r#"{"path": "limits.py"}"#),
        asked if asked.contains("+    return 20") => say("Yes, it returns 20."),
        asked if asked.contains("+    return 15") => say("No, that is 15."),
        asked if asked.contains("return 15") => say(" page_limit():\n    return 20"),
        _ => say(" page_limit():\n    return 15"),
    });
    let team = team(&format!("{}profile = \"small\"", model.deployment("small")));
    let (user, _worker) = (&team.user, team.worker());
    user.write("limits.py", "def page_limit():\n    return 10\n");
    let id = user.start_run(&["--yes", "make page_limit return 20"]);
    assert_has(&wait(user, &id).succeeded().stdout, "approved:\n\n> Yes, it returns 20.");
    assert_eq!(user.delivered(&id, "limits.py"), "def page_limit():\n    return 20\n");
    assert_has(user.run_status(&id)["plan"].as_str().unwrap(), "most likely limits.py:1-2.");
}
