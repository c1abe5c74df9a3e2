"""What to tell someone whose workflows have given us nothing to read."""

FIRST_STEP = (
    "The next step is to upload an artifact. Have the tests write JUnit XML, or the benchmarks "
    "their results, and end their job with:"
)
UPLOAD_STEP = (
    "- uses: actions/upload-artifact@v4",
    "  if: ${{ !cancelled() }}",
    "  with:",
    "    name: junit",
    "    path: junit.xml",
)


def first_step_text() -> str:
    return "\n".join([FIRST_STEP, "", *(f"      {line}" for line in UPLOAD_STEP)])
