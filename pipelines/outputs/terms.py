"""What each term means, for a reader with no statistics."""

TERMS = {
    "Net Improvement": "How much better an arm does than the reference, averaged over the signals that count. "
    "+2 points means about two more good outcomes in every hundred.",
    "95% interval": "The range that the true value is very likely to lie in. A wider range means less certainty.",
    "Rank": "The places that this arm could really hold, given the uncertainty. Arms whose ranges overlap may be tied.",
    "Arm": "One choice for a component: a model, a prompt, a harness.",
    "Sessions": "The conversations or benchmark attempts that count for this arm.",
    "Units": "What a signal scores from 0 to 1: a task, a correction or a verdict. A rate is their mean.",
    "Incumbent": "Of the arms still in use: the baseline in the config, else the one that has run longest.",
    "Retired": "It had no session in the last seven days of the logs, so it is not recommended.",
    "Cost a session": "What a session would cost on average if this arm took all your traffic, with the other "
    "components mixed as they ran. For an arm that is not ranked, the plain mean of its own sessions.",
    "Cost a task": "What the middle task cost. A quarter cost less than the range beneath it, and one in twenty more.",
    "Frontier": "An arm is on the frontier if no other is both cheaper and better. "
    "The percentage is how often that holds, given the uncertainty.",
    "Unpriced": "Sessions with no logged cost and no known price. They are left out, never counted as free.",
    "Margin": "The largest loss that you would accept, in points, or in a metric's own unit.",
    "Metric": "A number of your own for each session. Its effect is in its own unit, against the same reference, and "
    "is no part of Net Improvement.",
    "Guardrail": "A signal or metric that must be no worse than the margin before an arm is recommended.",
    "Coverage": "The share of an arm's sessions that a signal could score.",
    "pass@1": "The share of attempts that passed.",
    "pass@k": "The chance that at least one of k tries at a case passes.",
    "pass^k": "The chance that all of k tries at a case pass: what a user who needs it to work every time gets.",
    "Always passed": "The cases that passed on every attempt.",
    "Retention": "How much of the pass rate is left when a case must pass every time. 100% is perfectly consistent.",
    "Cost a success": "All that was spent, over the attempts that passed.",
    "Cost a dependable case": "All that was spent, over the cases that passed every time.",
    "Silent failure": "The agent changed something, saw no error and stopped, but the attempt failed.",
    "False claim": "The agent said that the work was done, but the attempt failed.",
    "Stopped itself": "The agent chose to stop; no limit or error ended it.",
    "Weak check": "The agent stopped after a check of its own had passed, but the real check failed.",
    "Wrong value": "A field that had to change was changed to something else.",
    "Extra effect": "Something that had to stay was changed, added or removed.",
    "Missing effect": "Something that had to change was left alone.",
    "Skill": "0 is a policy blind to the symptoms and 1 the best fair policy. Below 0 is worse than blind.",
    "Detection": "The share of real problems that the agent named while they lasted.",
    "Lag": "The mean number of steps from a problem's start until the agent named it.",
    "Knowing-doing gap": "Of the steps at which the agent had named a real problem, the share with harm anyway.",
}

FRONTIER_KEY = (
    "Up and to the left is better, and the bars are 95% intervals. The line joins the frontier; a hollow arm has a "
    "cheaper and better rival. Arms above the dashed line are within the margin of the leader."
)

DESIGNS = {
    "randomised": "Arms were drawn at random, so a difference is caused by the arm.",
    "paired": "The arms ran the same cases, so they are compared like for like.",
    "observational": "Arms were not drawn at random. A difference is an adjusted association, not proof of cause.",
}

# Each flag of the `failures` table, and its term.
FAILURE_KINDS = {
    "silent": "Silent failure",
    "false_claim": "False claim",
    "self_stop": "Stopped itself",
    "weak_check": "Weak check",
    "wrong_value": "Wrong value",
    "extra_effect": "Extra effect",
    "missing_effect": "Missing effect",
}
VERDICTS = {"better": "Better", "worse": "Worse", "no_worse": "No worse", "unknown": "Not known yet"}
