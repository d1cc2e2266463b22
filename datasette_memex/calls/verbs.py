"""Finds a command's verb behind the program's own options, and tells the verbs that destroy data."""

import re
from itertools import takewhile

# Programs that take options before their verb, with those of the options that a value follows.
_PROGRAMS = {
    "git": "-C -c --git-dir --work-tree --namespace --config-env",
    "gh glab": "-R --repo",
    "docker docker-compose podman podman-compose": """
        -H --host -c --context --config --log-level -f --file -p --project-name --project-directory
        --profile --env-file --ansi --progress --parallel
        """,
    "kubectl oc": """
        -n --namespace --context --kubeconfig --cluster --user --as -s --server --request-timeout -v
        """,
    "helm": "-n --namespace --kube-context --kubeconfig",
    "terraform tofu": "",
    "pulumi": "-C --cwd -s --stack",
    "aws": "--profile --region --endpoint-url --output --query",
    "gcloud": "--project --account --configuration",
    "az": "--subscription",
    "systemctl": "-H --host -M --machine",
    "npm": "--prefix -w --workspace --registry --loglevel --cache --userconfig",
    "pnpm": "-C --dir -F --filter --registry --reporter --loglevel",
    "yarn bun": "--cwd --filter --registry",
    "uv poetry": "-C --directory --project",
    "cargo": "-C -Z --config --color",
    "make": "-C --directory -f --file",
    "mvn mvnw": "-f --file -pl --projects -P -s --settings -T",
    "gradle gradlew": "-p --project-dir",
}
_OPTIONS_WITH_A_VALUE = {
    program: frozenset(options.split())
    for programs, options in _PROGRAMS.items()
    for program in programs.split()
}
# After their verb, the same letter is another option: `-f` is a file before `prune`, and forces after it.
_OWN_OPTIONS_COME_FIRST = frozenset("git docker docker-compose podman podman-compose".split())
# What these delete is on a server, and no build or installation brings it back.
CLOUD_PROGRAMS = frozenset("kubectl oc helm terraform tofu pulumi aws gcloud az gh glab".split())
_DELETING = frozenset("delete destroy terminate drain uninstall rollback rm rb".split())
_DEEPEST_VERB = 4  # as in `gcloud beta compute instances delete`
# Further on, a word such as `delete-worker` is the name of a thing.
_DEEPEST_COMPOUND_VERB = {"kubectl": 1, "oc": 1, "helm": 1, "gcloud": _DEEPEST_VERB, "az": _DEEPEST_VERB}
_NAMING = frozenset("get describe logs show list view status inspect create edit checkout ssh".split())
# What follows these chooses tests, or names a branch, a container or a new migration.
_BEFORE_NAMES = re.compile(
    r"^(?:git|gh|glab)(?= )|^\S+ (?:compose )?(?:get|describe|logs|inspect|status)(?= )"
    r"|(?<!\S)(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|nextest|grep|rg|migrations? add"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|mix|dotnet|artisan|playwright)(?: run)? test(?::\S+)?)(?= )"
)
_CHOICE_OF_TESTS = re.compile(r" (?:--(?:tests|grep|filter|name)[ =]|-Dtest=)\S+")
_DELETES_DATA = re.compile(
    r"\b(?:db|database|ecto|migrate|schema|seed)[ :._-]?"  # a task: `db:reset`, `dbReset`, `migrate reset`
    r"(?i:drop|reset|purge|wipe|truncate|rollback|redo|down|fresh|refresh|replant)(?![a-z]|\w*[/.])"
    r"|\b(?:schema|structure):load\b|\b(?:rails|rake) (?:.{0,80} )?db:setup\b"  # They drop each table first.
    r"|\b(?:flyway|liquibase)(?: -\S+)*[ :]?(?i:clean|drop-?all|rollback|undo)(?![a-z]|\w*(?i:sql))"
    r"|^\w+ (?:unpublish|volume (?:rm|prune))\b|(?:compose down|system prune)\b.{0,80} (?:-v|--volumes)\b"
    r"|\b(?:rsync|s3 sync) (?:.{0,300} )?--del(?:ete)?\b"
)


def verb_first(words: list[str]) -> list[str]:
    """Bare words without the program's own options: `kubectl -n shop get pods` gives `kubectl get pods`.

    The value of such an option says where the command acts, and must not be taken for what it does.
    After the verb, only options with a value go, and only if the program reads its own there too.
    """
    if not words or words[0] not in _OPTIONS_WITH_A_VALUE:
        return words
    with_a_value = options_with_a_value(words)
    kept, awaits_value = words[:1], False
    for place, word in enumerate(words[1:], 1):
        awaits_verb = kept[1:] in ([], ["compose"])
        if not awaits_verb and (word == "--" or words[0] in _OWN_OPTIONS_COME_FIRST):
            return kept + words[place:]
        is_option = word.startswith(("-", "+")) or "=" in word  # also `cargo +nightly` and `make CC=clang`
        is_value = awaits_value and not word.startswith("-")
        awaits_value = word in with_a_value
        if not (is_value or awaits_value or (is_option and awaits_verb)):
            kept.append(word)
    return kept


def options_with_a_value(words: list[str]) -> frozenset[str]:
    """Of the program's own options, those that take the next word."""
    return _OPTIONS_WITH_A_VALUE.get("".join(words[:1]), frozenset())


def destroys_data(words: list[str]) -> bool:
    """Whether the verb in these bare words deletes a database, a volume, a release or a thing on a server."""
    words = [word for word in verb_first(words) if " " not in word]  # A message is no verb.
    if words and words[0] in CLOUD_PROGRAMS and _deletes_in_a_cloud(words):
        return True
    command = _CHOICE_OF_TESTS.sub("", " ".join(words))
    last_verb = _BEFORE_NAMES.search(command)
    return _DELETES_DATA.search(command[: last_verb.end()] if last_verb else command) is not None


def _deletes_in_a_cloud(words: list[str]) -> bool:
    verbs = list(takewhile(lambda word: word not in _NAMING, words[1 : 1 + _DEEPEST_VERB]))
    compounds = verbs[: _DEEPEST_COMPOUND_VERB.get(words[0], 2)]  # as in `aws ec2 terminate-instances`
    return not _DELETING.isdisjoint([*verbs, *(verb.partition("-")[0] for verb in compounds)])
