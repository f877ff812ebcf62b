"""What is asked of the user where a log can be read in two ways."""

from fleetplan.errors import InputError, Problem


def question(file: str, message: str, key: str, answers: dict[str, str]) -> InputError:
    """`answers` has the values of the option `key`, each with the case in which it is right."""
    flag = "--" + key.replace("_", "-")
    choices = "; ".join(f"{case}, give {flag} {value}" for value, case in answers.items())
    return InputError(Problem(message, file, fix=f"{choices} (in a scenario, the trace's {key})"))


def no_sessions(file: str, key: str) -> InputError:
    message = f"has no column of sessions that is recognised, which the option {key} needs"
    fix = "name it with --session-column (in a scenario, the trace's session_column)"
    return InputError(Problem(message, file, fix=fix))
