"""A run of some tests is not the project's test command."""

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "mvn -q test -Dtest=ExportTest",
        "mvn verify -Dit.test=Checkout",
        "./gradlew test --tests '*.export.*'",
        "dotnet test --filter Name~Export",
        "cargo test export",
        "cargo test -p core --lib export",
        "cargo test --test api",
        "go test ./... -run=Export",
        "npx jest export",
        "npx jest --testPathPattern=export",
        "npx vitest run export",
        "npx playwright test -g checkout",
        "bundle exec rspec --example exports",
        "ctest -R export",
        "python manage.py test shop.tests.export",
        "vendor/bin/phpunit tests/ExportTest.php",
        "flutter test --plain-name export",
        "xcodebuild test -only-testing:Shop/Export",
        "make test TEST=export",
    ],
)
def test_a_selection_is_no_recipe(shop, command):
    shop.run(command), shop.run(command)
    assert (shop.texts(), len(shop.texts("proposed"))) == ([], 1)


@pytest.mark.parametrize(
    "command",
    [
        "cargo test -p core -- --test-threads=4",
        "pnpm --filter web test",
        "npx vitest run",
        "python -m unittest discover",
        "pytest -n 4",
        "mvn package -DskipTests",
    ],
)
def test_other_options_select_nothing(shop, command):
    shop.run(command), shop.run(command)
    assert len(shop.texts()) == 1


def test_the_whole_run_is_told_among_selections(shop):
    for command in ("mvn test", "mvn test -Dtest=ExportTest", "mvn test -Dtest=ExportTest"):
        shop.run(command)
    assert shop.texts() == ["Test: `mvn test`"]


def test_a_value_that_several_sessions_share_is_not_of_one_moment(shop):
    command = "npx wrangler deploy --account-id 3f2a9c1b7d4e5f60718293a4b5c6d7e8"
    for _ in range(3):
        shop.run(command)
    assert shop.texts() == [f"Deploy: `{command}`"]


@pytest.mark.parametrize(
    ("command", "texts"),
    [
        ("aws --profile dev s3 rb s3://shop", []),
        ("kubectl -n test drain node1", []),
        ("kubectl apply -n test -f web.yml", []),
        ("npm --prefix web ci", []),
        ("make -C deploy lint", ["Lint: `make -C deploy lint`"]),
    ],
)
def test_the_verb_and_not_an_options_value_says_what_a_command_is_for(shop, command, texts):
    shop.run(command), shop.run(command)
    assert shop.texts() == texts
