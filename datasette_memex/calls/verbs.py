"""Finds a command's verb behind the program's own options, and tells the verbs that destroy data."""

import re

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
_DELETES_IN_A_CLOUD = re.compile(r"(?:delete|destroy|terminate|drain|uninstall|rollback|rm|rb)(?:-|$)")
_DEEPEST_VERB = 4  # as in `gcloud beta compute instances delete`
_DELETES_DATA = re.compile(
    r"\b(?:db|database|ecto|migrate|schema|seed)[ :._-]"  # a task, as in `db:reset` and `migrate reset`
    r"(?:drop|reset|purge|wipe|truncate|rollback|redo|down|fresh|refresh|replant)(?![a-z]|\w*[/.])"
    r"|\b(?:schema|structure):load\b"  # It drops each table first.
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
    kept, awaits_value = words[:1], False
    for place, word in enumerate(words[1:], 1):
        awaits_verb = kept[1:] in ([], ["compose"])
        if not awaits_verb and (word == "--" or words[0] in _OWN_OPTIONS_COME_FIRST):
            return kept + words[place:]
        is_option = word.startswith(("-", "+")) or "=" in word  # also `cargo +nightly` and `make CC=clang`
        is_value = awaits_value and not word.startswith("-")
        awaits_value = word in options_with_a_value(words)
        if not (is_value or awaits_value or (is_option and awaits_verb)):
            kept.append(word)
    return kept


def options_with_a_value(words: list[str]) -> frozenset[str]:
    """Of the program's own options, those that take the next word."""
    return _OPTIONS_WITH_A_VALUE.get("".join(words[:1]), frozenset())


def destroys_data(words: list[str]) -> bool:
    """Whether the verb in these bare words deletes a database, a volume, a release or a thing on a server."""
    words = [word for word in verb_first(words) if " " not in word]  # A message is no verb.
    verbs = words[1 : 1 + _DEEPEST_VERB]
    if verbs and words[0] in CLOUD_PROGRAMS and any(map(_DELETES_IN_A_CLOUD.match, verbs)):
        return True
    return _DELETES_DATA.search(" ".join(words)) is not None
