"""What is told as having worked must be all that made it work."""

import pytest

NO_DJANGO = "ModuleNotFoundError: No module named 'django'"
CRASH = 'Traceback (most recent call last):\n  File "train.py", line 8, in <module>\n'
NO_DATABASE = "--- FAIL: TestStore (0.01s)\n    store_test.go:31: dial tcp: connection refused\nFAIL"
MAVEN = (
    "[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.11.0:compile"
    " (default-compile) on project shop: Fatal error compiling: invalid target release: 17"
)
STUDIOS_JAVA = 'export JAVA_HOME="/Applications/Android Studio.app/Contents/jbr/Contents/Home"'
NO_GO_PROXY = (
    'go: Get "https://proxy.golang.org/x.mod": connectex: the connected party did not properly respond'
)
LONG_QUERY = '"select count(*) from orders where status is null"'


def pitfalls(shop, *commands):
    """After two sessions with these commands."""
    shop.run(*commands), shop.run(*commands)
    return [lesson.text for lesson in shop.lessons() if lesson.kind == "pitfall"]


@pytest.mark.parametrize(
    ("commands", "told"),
    [
        (
            [("python3 manage.py check", NO_DJANGO), "source .venv/bin/activate && python manage.py check"],
            "`source .venv/bin/activate && python` worked with the same arguments",
        ),
        (
            [("node a.js", "TypeError: toSorted is not a function"), "nvm use 22 && TZ=UTC node a.js"],
            "`nvm use 22 && TZ=UTC node` worked with the same arguments",
        ),
        (
            [("go test ./store", NO_DATABASE), "docker compose up -d db", "go test ./store"],
            "it worked after `docker compose up -d db`",
        ),
        (
            [
                (f"psql shop -c {LONG_QUERY}", "psql: error: connection to server on socket failed"),
                f"psql -h localhost shop -c {LONG_QUERY}",
            ],
            "`psql -h localhost shop -c …` worked instead",
        ),
        (
            [("npm install zod", "npm error Unsupported URL Type workspace"), "pnpm --filter web add zod"],
            "`pnpm --filter web add zod` worked instead",
        ),
        (
            [
                ("npm install zod", "npm ERR! code ERESOLVE\nnpm ERR! Fix the upstream dependency conflict"),
                "npm install zod --legacy-peer-deps",
            ],
            "`npm install zod --legacy-peer-deps` worked instead",
        ),
        (
            [("./mvnw test", MAVEN), "export JAVA_HOME=/opt/jdk17 && ./mvnw test"],
            "invalid target release: 17); it worked after",
        ),
        (
            [("dotnet test", "error MSB1011: Specify which project"), "dotnet test Shop.sln"],
            "`dotnet test Shop.sln` worked instead",
        ),
        (
            [
                ('ssh gpu "cd ner && python train.py"', f"{CRASH}RuntimeError: CUDA out of memory"),
                'ssh gpu "nvidia-smi -L"',
                'ssh gpu "cd ner && CUDA_VISIBLE_DEVICES=1 python train.py"',
            ],
            '`ssh gpu "CUDA_VISIBLE_DEVICES=1 python …"` worked instead',
        ),
        (
            [
                ("python train.py", f"{CRASH}OSError: We couldn't connect to 'https://huggingface.co'"),
                "HF_ENDPOINT=https://hf-mirror.com python train.py",
            ],
            "could not reach huggingface.co; `HF_ENDPOINT=https://hf-mirror.com python train.py` worked",
        ),
        (
            [("python train.py", NO_DJANGO), "conda run -n shop python train.py"],
            "`conda run -n shop python` worked with the same arguments",
        ),
        (
            [("conda activate shop && python a.py", "CondaError: Run 'conda init' before 'conda activate'")],
            "`conda activate shop` failed",
        ),
        (
            [("./mvnw test", MAVEN), f"{STUDIOS_JAVA} && ./mvnw test"],
            f"it worked after `{STUDIOS_JAVA}`",
        ),
        (
            [("go mod tidy", NO_GO_PROXY), "GOPROXY=https://goproxy.cn go mod tidy"],
            "`go` could not reach proxy.golang.org",
        ),
    ],
)
def test_the_whole_remedy_is_told(shop, commands, told):
    [text] = pitfalls(shop, *commands)
    assert told in text


@pytest.mark.parametrize("between", [[], ["git pull"], ["git pull", "docker compose up -d db"]])
def test_a_failed_test_is_no_pitfall_unless_only_a_service_was_started(shop, between):
    assert pitfalls(shop, ("go test ./store", NO_DATABASE), *between, "go test ./store") == []


def test_other_work_over_ssh_does_not_end_a_pitfall(shop):
    failure = ('ssh gpu "conda activate ner && python eval.py"', "bash: line 1: conda: command not found")
    [text] = pitfalls(shop, failure, 'ssh gpu "source ~/conda.sh && conda activate ner && python eval.py"')
    assert '`ssh gpu "source ~/conda.sh && …"` worked' in text
    for _ in range(6):
        shop.run('ssh gpu "tail log.txt"')
    assert shop.texts() == [text]


@pytest.mark.parametrize(
    ("command", "skipping"),
    [
        ("dotnet test Shop.sln", "dotnet test Shop.sln --no-build"),
        ("swift test", "swift test --skip-build"),
        ("xcodebuild test", "xcodebuild test-without-building"),
    ],
)
def test_a_recipe_tests_what_was_just_edited(shop, command, skipping):
    shop.run(command), shop.run(command)
    for _ in range(3):
        shop.run(skipping)
    assert shop.texts() == [f"Test: `{command}`"]


@pytest.mark.parametrize(
    ("program", "stand_in", "told"),
    [
        ("mvn", "./mvnw", "./mvnw"),
        ("gradle", ".\\gradlew.bat", ".\\gradlew.bat"),
        ("pytest", "/work/shop/.venv/bin/pytest", "./.venv/bin/pytest"),
        ("pytest", "uv run pytest", "uv run pytest"),
        ("pytest", "conda run -n shop pytest", "conda run -n shop pytest"),
        ("pytest", ".venv/Scripts/python.exe -m pytest", ".venv/Scripts/python.exe -m pytest"),
        ("mysql", "docker exec db mysql", "docker exec db mysql"),
        ("pytest", "conda activate shop && pytest", "conda activate shop"),
    ],
)
def test_a_projects_stand_in_for_a_missing_program_is_told_only_there(shop, program, stand_in, told):
    error = f"bash: {program}: command not found"
    shop.run((f"{program} -q test", error), f"{stand_in} -q test")
    shop.run((f"{program} --version", error))
    [here] = shop.texts()
    assert f"`{told}`" in here
    assert shop.texts(cwd="/work/blog") == [f"`{program}` is not available on this machine ({error})."]
    shop.run(f"{program} -q test", cwd="/work/blog")
    assert shop.texts() == []


def test_a_stand_in_outside_the_project_is_told_everywhere(shop):
    shop.run(("go vet", "bash: go: command not found"), "/usr/local/go/bin/go vet")
    assert "`/usr/local/go/bin/go` worked instead" in shop.texts(cwd="/work/blog")[0]


def test_a_check_of_one_folder_is_not_told_beside_that_of_all(shop):
    for _ in range(3):
        shop.run("pytest billing -q", "pytest -q")
    assert shop.texts() == ["Test: `pytest -q`"]


@pytest.mark.parametrize(
    ("failure", "then"),
    [
        (("tofu plan", "Error: Error acquiring the state lock"), "tofu plan -lock=false"),
        (
            ("curl https://a.example", "curl: (60) schannel: bad root"),
            "curl https://a.example --ssl-no-revoke",
        ),
        (("kubectl get pods", "The connection to the server was refused"), "kubectl get pods --context prod"),
    ],
)
def test_no_remedy_drops_a_safeguard_or_turns_to_production(shop, failure, then):
    assert pitfalls(shop, failure, then) == [f"`{failure[0]}` failed ({failure[1]})."]


@pytest.mark.parametrize(
    "command",
    [
        "rsync -av cluster:runs/ ./runs/",
        "kubectl get deploy",
        "kubectl rollout restart deploy api",
        "python make_test_split.py",
        "tag=$(git describe) && docker build -t shop:$tag .",
    ],
)
def test_what_only_looks_like_a_recipe(shop, command):
    shop.run(command), shop.run(command)
    assert shop.texts() == []


def test_a_task_may_come_after_many_options(shop):
    command = "xcodebuild -workspace Shop.xcworkspace -scheme Shop -sdk iphonesimulator test"
    shop.run(command), shop.run(command)
    assert shop.texts() == [f"Test: `{command}`"]


def test_a_deployment_is_not_told_while_another_server_has_taken_over(shop):
    old, new = (f"scp shop.jar root@10.0.0.{number}:/opt/shop/" for number in (5, 9))
    shop.run(old), shop.run(old), shop.run(new)
    assert shop.texts() == []
    shop.run(old)
    assert shop.texts() == [f"Deploy: `{old}`"]


OLD_PODS = ("flutter build ios", "Error: The specs repository is too out-of-date to satisfy dependencies.")


@pytest.mark.parametrize(
    ("commands", "remedy"),
    [
        (["cd ios && pod update", "flutter build ios"], "cd ios && pod update"),
        (["cd ios", "pod update", "flutter build ios"], "cd ios && pod update"),
        (["cd ios && pod update && cd ..", "flutter build ios"], "cd ios && pod update"),
        (["cd ios && pod deintegrate", "flutter build ios"], "cd ios && pod deintegrate"),
        (["cd ios && pod update && flutter build ios"], "cd ios && pod update"),
        (["cd ios && flutter test", "flutter build ios"], "cd ios"),
        (["cd ios && ls", "flutter build ios"], "cd ios"),
        (["export LANG=C && pod update && flutter build ios"], None),
    ],
)
def test_preparing_the_shell_gets_no_credit_for_what_followed(shop, commands, remedy):
    [text] = pitfalls(shop, OLD_PODS, *commands)
    assert text.endswith(f"it worked after `{remedy}`.") if remedy else "worked" not in text


def test_a_service_is_told_with_its_folder(shop):
    [text] = pitfalls(shop, ("go test ./a", NO_DATABASE), "(cd infra && docker compose up -d)", "go test ./a")
    assert "after `cd infra && docker compose up -d`" in text


def test_a_container_of_that_day_is_no_remedy(shop):
    refused = ("psql shop", "psql: error: connection to server failed: Connection refused")
    [text] = pitfalls(shop, refused, "docker start 3f2a9c1b7d4e", "psql shop")
    assert "worked" not in text


@pytest.mark.parametrize(
    "start", ["docker compose -f test.yml up -d", "docker-compose -p a --profile=db -f b up"]
)
def test_a_service_is_started_whatever_options_stand_before_the_verb(shop, start):
    for _ in range(2):
        texts = pitfalls(shop, ("go test ./a", NO_DATABASE), start, "go test ./a")
    assert [text.endswith(f"after `{start}`.") for text in texts] == [True]


@pytest.mark.parametrize("heading", ["Runtime Error", "Encountered an error:\nRuntime Error"])
def test_a_failure_is_known_by_the_reason_below_its_heading(shop, heading):
    reason = "Could not find profile named 'sales'"
    for _ in range(2):
        texts = pitfalls(shop, ("dbt run", f"{heading}\n  {reason}"), "dbt run --profiles-dir infra")
    assert [reason in text and "--profiles-dir infra" in text for text in texts] == [True]


@pytest.mark.parametrize(
    ("failed", "error", "worked", "is_told"),
    [
        ("npm --prefix web install", "npm ERR! code ERESOLVE", "npm --prefix web publish", False),
        ("npm --prefix web install", "npm ERR! code ERESOLVE", "npm --prefix web install --omit=peer", True),
        ("helm -n x install web", "Error: name is not allowed", "helm -n x uninstall web", False),
        ("aws --profile p s3 cp a s3://b", "Error: Access Denied", "aws --profile p s3 mb s3://c", False),
        ("kubectl -n x get pods", "zsh: command not found: kubectl", "helm -n x list", False),
    ],
)
def test_another_verb_behind_the_same_options_is_no_remedy(shop, failed, error, worked, is_told):
    [text] = pitfalls(shop, (failed, error), worked)
    assert ("worked instead" in text) == is_told


def test_a_wrong_option_is_told_with_its_verb(shop):
    failed = ("git -C web log --graphs", "error: unknown option --graphs")
    assert pitfalls(shop, failed, "git -C web branch --all", "git -C web log --graph") == [
        "`git log --graphs` fails (error: unknown option --graphs); `git log --graph` worked instead."
    ]


@pytest.mark.parametrize(
    ("failed", "worked", "ending"),
    [
        ("git log --cwd shop", "git -C shop log", "; `git -C shop log` worked instead."),
        ("git log --cwd shop", "git -C shop log --all", "; `git -C shop log --all` worked instead."),
        (
            "docker ps --ctx prod1",
            "docker --context prod1 ps",
            "; `docker --context prod1 ps` worked instead.",
        ),
        ("docker ps --ctx dev", "DOCKER_CONTEXT=dev docker ps", "--ctx)."),
        ("git log --cwd shop", "cd shop && git log", "--cwd)."),
        ("git -C web log --cwd", "git -C web log", "; it worked without that."),
    ],
)
def test_what_took_the_place_of_an_option_may_stand_before_the_verb(shop, failed, worked, ending):
    option = next(word for word in failed.split() if word.startswith("--"))
    [text] = pitfalls(shop, (failed, f"error: unknown option {option}"), worked)
    assert text.endswith(ending)


@pytest.mark.parametrize("options", ["--project src/Data --startup-project src/Api", "-p src/Data"])
def test_the_project_of_a_migration_is_no_new_package(shop, options):
    error = "No project was found. Change the current working directory or use the --project option."
    for name in ("Geofence", "LicenseExpiry"):
        command = f"dotnet ef migrations add {name}"
        shop.run((command, error), f"{command} {options}")
    [text] = [lesson.text for lesson in shop.lessons() if lesson.kind == "pitfall"]
    assert text.endswith(f"{options}` worked instead.")


@pytest.mark.parametrize(("added", "is_told"), [("--project services/api", True), ("--dev acme/tool", False)])
def test_the_place_of_an_installation_is_no_new_package(shop, added, is_told):
    [text] = pitfalls(shop, ("uv add httpx", "error: No workspace was found here"), f"uv add httpx {added}")
    assert (added in text) == is_told


@pytest.mark.parametrize(
    "error", ["** (DBConnection.ConnectionError) tcp connect: connection refused", NO_DATABASE]
)
@pytest.mark.parametrize("start", ["brew services start postgresql@16", "docker compose up -d db"])
def test_a_service_that_happens_to_be_up_ends_no_pitfall(shop, error, start):
    [text] = pitfalls(shop, ("mix test", error), start, "mix test")
    for _ in range(8):
        shop.run("mix test")
    assert text.endswith(f"it worked after `{start}`.")
    assert text in shop.texts()
    shop.run("mix test", after_days=300)
    assert text in shop.texts("retired")


def test_successes_end_a_pitfall_that_a_set_up_mended(shop):
    [text] = pitfalls(
        shop, ("mix test", 'FATAL: database "shop" does not exist'), "mix ecto.migrate", "mix test"
    )
    for _ in range(5):
        shop.run("mix test")
    assert text in shop.texts("retired")


def test_a_command_that_needs_a_higher_limit_is_never_told_without_it(shop):
    failure = ("cargo test", "compact FAILED: Too many open files (os error 24)")
    raised = "ulimit -n 8192 && cargo test"
    for commands in ([failure, raised], [raised], [failure, raised], [raised]):
        shop.run(*commands)
    assert sorted(text.rpartition(" after ")[2] for text in shop.texts()) == [
        f"Test: `{raised}`",
        "`ulimit -n 8192`.",
    ]


def test_to_work_offline_is_a_way_round_a_host(shop):
    failure = ("python train.py", f"{CRASH}OSError: We couldn't connect to 'https://huggingface.co'")
    [text] = pitfalls(shop, failure, "HF_HUB_OFFLINE=1 python train.py")
    assert "`HF_HUB_OFFLINE=1 python train.py` worked instead" in text
