"""Builds the calls of a day's work for tests."""

from transcripts import tool

TAX = "/work/shop/src/tax.py"


def run(command, output="", *, fails=False):
    return tool("Bash", f"Exit code 1\n{output}" if fails else output, fails, command=command)


def write(content, path=TAX):
    return tool("Write", "File created", file_path=path, content=content)


def edit(old, new, path=TAX, *, original=None, fails=False, **more):
    call, result = tool("Edit", "Updated", fails, file_path=path, old_string=old, new_string=new, **more)
    if original is not None:
        result["toolUseResult"] = {"filePath": path, "originalFile": original}
    return call, result


def read(content, path=TAX, **more):
    numbered = "\n".join(f"{number:6}→{line}" for number, line in enumerate(content.split("\n"), 1))
    return tool("Read", numbered, file_path=path, **more)


def patch(body):
    return tool("apply_patch", "Done", patch=f"*** Begin Patch\n{body}\n*** End Patch")


def todos(**statuses):
    return tool(
        "TodoWrite", "ok", todos=[{"content": text, "status": each} for text, each in statuses.items()]
    )
