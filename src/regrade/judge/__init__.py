"""Who answers the questions: the hosted service, or a model on this machine."""
