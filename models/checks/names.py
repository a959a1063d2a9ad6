"""Every check that an analysis can report, with what it asks."""

CHECKS = {
    "design": "Does each board rest on a random draw or on shared cases, with no session left out?",
    "sample_ratio": "Does every arm have the sessions that its logged propensities promise?",
    "propensities": "Are the propensities possible, and are the weights spread over enough sessions?",
    "covariate_balance": "After weighting, are the arms alike in what was known before the draw?",
    "separable": "Can every arm and component be told apart from the others?",
    "overlap": "In observational logs, was every arm used on every kind of session?",
    "few_clusters": "Does each ranking rest on enough independent users or cases?",
    "coverage": "Is each signal scored about as often for every arm?",
    "switches": "Do sessions keep the model that they were assigned?",
    "task_version": "Did every arm run the same version of a task?",
    "simulated_user": "Did every arm talk to the same simulated user?",
    "reruns": "Is the number of attempts at a case independent of earlier results?",
    "unpriced": "Does every session have a cost?",
    "settings": "Does every name in the analysis settings match something in the logs?",
}
