"""What a tool's output says went wrong. A result does not name its tool, so every result is read."""

from enum import IntFlag

import polars as pl

from ..patterns import any_of, edges, flags_of, once_each, where, words
from ..rows import IS_RESULT, is_set


class Output(IntFlag):
    REFUSED = 1
    RUNNING = 2
    TIMED_OUT = 4
    ENVIRONMENT = 8
    MISSING_TOOL = 16
    MISUSE = 32
    NOT_EXECUTABLE = 64
    CRASH = 128
    BUILD_BROKEN = 256
    FINDINGS = 512
    STEP_FAILED = 1024
    ERROR = 2048
    BAD_STATUS = 4096
    PRINTS_STATUS = 8192
    RECOVERED = 16384


# Programs and packages that a machine can be expected to have. Any other missing name is taken as the model's.
_PROGRAMS = words(r"""
    python[\d.]* pip[\d.x]* uvx? poetry conda pytest tox ruff black mypy pyright flake8 pylint jupyter virtualenv
    node npm npx pnpm yarn bun deno tsc ts-node tsx eslint prettier jest vitest vite next mocha playwright nvm
    go gofmt goimports golangci-lint staticcheck cargo rustc rustup rustfmt java javac mvn gradle kotlinc scala sbt
    ruby gem bundle rake rails php composer perl lua dotnet swift flutter dart ghc stack elixir mix zig julia R Rscript
    gcc g\+\+ cc c\+\+ clang[\w+-]* make cmake ninja meson bazel autoconf pkg-config ld gdb valgrind protoc nvcc
    git gh hg svn docker(?:-compose)? podman kubectl helm minikube kind terraform ansible[\w-]* aws gcloud gsutil az
    psql pg_\w+ mysql sqlite3 redis-\w+ mongo\w* duckdb nginx systemctl service journalctl crontab sudo nvidia-smi
    apt(?:-get)? yum dnf apk brew snap pacman mise just task direnv pre-commit shellcheck hadolint
    curl wget ssh scp rsync nc ncat nmap telnet ping dig nslookup host ip ifconfig netstat ss lsof traceroute tcpdump
    jq yq rg ag fd fzf bat tree file less more vim? nano emacs code tmux screen bc xxd hexdump strings column rev
    ps top htop free pgrep pkill killall fuser g?timeout time watch strace which man patch diff zsh pwsh expect
    zip unzip 7z xz zstd bzip2 tar openssl gpg md5(?:sum)? sha\d+sum uuidgen dos2unix xmllint parallel nproc realpath
    ffmpeg ffprobe convert magick pandoc pdf\w+ (?:xe|lua)?latex dot tesseract libreoffice chromium[\w-]*
    google-chrome open xdg-open pbcopy xclip xvfb-run adb xcodebuild
""")
_PACKAGES = words(r"""
    numpy pandas scipy sklearn matplotlib seaborn plotly polars pyarrow duckdb statsmodels sympy mpmath networkx numba
    torch torchvision tensorflow keras jax transformers datasets xgboost lightgbm cv2 PIL nltk spacy h5py tqdm
    requests httpx aiohttp urllib3 bs4 lxml selenium playwright flask django fastapi uvicorn starlette jinja2 asgiref
    yaml toml tomli dotenv click typer rich pydantic attrs? dateutil pytz six openpyxl xlrd docx fitz pypdf PyPDF2
    sqlalchemy psycopg2? pymysql pymongo redis celery boto3 botocore awscli moto kubernetes grpc openai anthropic
    pip setuptools pkg_resources distutils wheel build venv ensurepip Cython tkinter cryptography jwt packaging psutil
    pytest\w* hypothesis mock coverage tox nose ruff black flake8 mypy pylint isort pyflakes sphinx docutils
""")
_UTILITY = words(r"""
    (?:ba|z|da|k)?sh \(eval\) cd cat ls cp mv rm rmdir mkdir touch chmod chown ln head tail sed g?awk [ef]?grep rg
    find wc sort cut tr nl stat diff cmp tar unzip gzip xargs du tee source jq curl wget git go patch date kill env
""")
_COMPLAINT = any_of(
    "[Nn]o such file|[Nn]ot a directory|[Ii]s a directory|File exists|no matches found|not found|[Cc]annot |[Cc]an't ",
    "[Ii]nvalid |illegal |missing |[Uu]nknown |[Uu]nrecogni[sz]ed |unexpected |unterminated |[Uu]nmatched ",
    "syntax error|parse error|bad substitution|too many arguments|unbound variable|ambiguous redirect",
    "-e expression #|is not a git command|requires an argument|extra (?:operand|characters)|is not allowed",
)
_STOPPED = words("[Rr]ejected [Dd]enied [Dd]eclined [Rr]efused [Cc]ancell?ed [Aa]borted [Ii]nterrupted")
_OPENING = r"\A(?:Error: |<\w+>)*"

# How shells, tools and harnesses word each kind of trouble. `^` and `$` are the ends of a line.
WORDINGS = {
    Output.REFUSED: any_of(
        _OPENING + r"(?:The user doesn't want to|\[Request interrupted|Sibling tool call errored)",
        _OPENING + r"(?:Cancelled: |aborted\s*\z)",
        _OPENING + "(?:Permission (?:to use|for this)|Claude requested permissions|This command requires approval)",
        _OPENING + r"(?:PreToolUse:|Operation stopped by hook|Hook [\w:]+ (?:denied|blocked))",
        rf"\A[\w :,.'-]*(?:{_STOPPED} by (?:the )?user|[Uu]ser (?:has )?(?:{_STOPPED}|did not approve))[^\n]*\s*\z",
        r'\A\s*\[Your command "',
    ),
    Output.RUNNING: any_of(
        "^(?:Process running with session ID|Script running with cell ID|Command running in background with ID)",
        r"<status>running</status>|\[The command has no new output after",
    ),
    Output.TIMED_OUT: any_of(r"[Cc]ommand (?:has )?timed out|timed out (?:after \d|and has been killed)"),
    Output.ENVIRONMENT: any_of(
        "Temporary failure (?:in name resolution|resolving)|Name or service not known|nodename nor servname",
        "no such host",
        "[Cc]ould(?: not|n't) (?:resolve (?:host|proxy)|connect to server)",
        "[Cc]onnection (?:refused|reset by|timed out)",
        "[Nn]etwork is unreachable|[Nn]o route to host|[Ff]ailed to (?:connect to|establish a new connection|download)",
        "(?:i/o|TLS handshake) timeout|(?:Read|Operation) timed out|CERTIFICATE_VERIFY_FAILED|SSL certificate problem",
        r"\bE(?:NOTFOUND|AI_AGAIN|CONNREFUSED|CONNRESET|TIMEDOUT|NETUNREACH|NOSPC|NOMEM|ACCES|ADDRINUSE|MFILE)\b",
        "[Nn]o space left on device|[Rr]ead-only file system|Input/output error|[Tt]oo many open files",
        r"[Cc]annot allocate memory|[Oo]ut of memory|[Aa]ddress already in use|temporarily unavailable|^Killed\b",
        "[Rr]ate limit(?:ed| exceeded| reached)|RateLimitError|[Tt]oo [Mm]any [Rr]equests|[Qq]uota exceeded",
        "Service Unavailable|Bad Gateway|Gateway Time-?out|40[13] (?:Unauthorized|Forbidden)",
        r"(?:HTTP(?: ?[Ee]rror)?|returned error:|status code:?) (?:401|403|429|50[0234])\b",
        "[Pp]ermission denied|[Oo]peration not permitted|Authentication failed|Unable to locate credentials",
        "could not read Username|gh auth login|sudo: a (?:password|terminal) is required",
        "externally-managed-environment",
        r"Cannot connect to the Docker daemon|Could not get lock|index\.lock': File exists|failed in sandbox",
        "error connecting to|UnknownHostException|unable to verify the first certificate|self.signed certificate",
        "x509: certificate|^fatal: unable to read [0-9a-f]{40}|object [^\\n]* is corrupt",
    ),
    Output.MISSING_TOOL: any_of(
        rf"(?:^|[ /]){_PROGRAMS}: (?:command )?not found|command not found: {_PROGRAMS} *$",
        rf"Command '{_PROGRAMS}' not found",
        rf"env: ['‘]?{_PROGRAMS}['’]?: No such file|'{_PROGRAMS}' is not recognized as|executable file not found in",
        rf"No module named '?{_PACKAGES}(?:'| *$)",
        r"cannot open shared object file|is not installed for the toolchain|requires (?:go|rustc|Python) ?[>\d]",
        rf"sh: (?:line \d+: )?/(?:usr/)?(?:local/)?s?bin/{_PROGRAMS}: No such file",
        "E: Unable to locate package|Could not find a package configuration file|JAVA_HOME is not set",
    ),
    # The shell or a standard utility rejects the command itself, which a command that only shows files can cause too.
    Output.MISUSE: any_of(
        rf"^(?:[\w/.]*/|-)?{_UTILITY}:[^\n]*{_COMPLAINT}|^cat: [^\n]*Permission denied",
        r"^[\w./-]+: line \d+: [^\n]*(?:not found|syntax error|No such file)",
        r"^[\w./-]+: (?:unrecognized|invalid|illegal) option",
        r"^[\w./-]+: command not found|^[\w./-]+: can't open file '|^stat [^\n]*: no such file|^syntax error near",
        "^fatal: (?:ambiguous|not a|pathspec|bad |invalid|unrecognized|path |unknown|Not a valid)",
        r"\*\*\* No rule to make target|^npm [^\n]*Missing script:|^ERROR: (?:file or directory )?not found",
        "^Cannot execute multiple commands at once",
    ),
    # A script that is not executable is the model's to mend, though the words are those of an access error.
    Output.NOT_EXECUTABLE: any_of(
        r"sh: (?:line \d+: |\d+: )?\./[^\n:]+: Permission denied|permission denied: \./",
        r"^(?:env|timeout): [^\n]*: Permission denied",
    ),
    Output.CRASH: any_of(
        r"^Traceback \(most recent call last\)|^(?:Uncaught )?[\w.]*[a-z](?:Error|Exception)(?: \[\w+\])?: ",
        r"^panic: |^thread '[^\n]*panicked at|^Exception in thread|Segmentation fault|\(core dumped\)",
        r"^Error: Cannot find module|^Node\.js v\d|^PHP (?:Fatal|Parse) error|: No module named ",
    ),
    Output.BUILD_BROKEN: any_of(
        r"^error\[E\d+\]|^error: (?:could not compile|aborting due to)|\[(?:build|setup) failed\]|COMPILATION ERROR",
        # A Go linter words a finding as the compiler does, but ends it with its own name in brackets.
        r"^(?:vet: )?[\w./@!-]+\.go:\d+:\d+: [^\n]*(?:[^)\n]|\([^)\n]* [^)\n]*\))$",
        r"^[\w./-]+\.(?:c|cc|cpp|h|hpp|java|swift):\d+(?::\d+)?: (?:fatal )?error|undefined reference to",
        r"\berror (?:TS|CS)\d+:|Compilation failed|ERROR collecting |errors? during collection",
        "Test suite failed to run|Failed to import test module|ImportError while loading conftest",
        "# Unhandled error between tests",
    ),
    Output.FINDINGS: any_of(
        r"^[= ]*[1-9]\d* failed\b|^FAILED (?:\(|[\w./-]+::)|^ *--- FAIL: |^ ?FAIL(?:\t|: | +[\w./-]+|$)",
        r"^AssertionError\b",
        r"^ *Test(?:s| Files| Suites):? +[1-9]\d* failed|^ *[1-9]\d* failing$|^ *not ok \d|^test result: FAILED",
        r"\d examples?, [1-9]\d* failures?|Tests run: \d+, Failures: [1-9]|tests? completed, [1-9]\d* failed",
        r"^(?:[\w@/:-]+: )? ?(?:\(fail\) |[1-9]\d* fail$)|^[#ℹ] fail [1-9]|\d assertions, [1-9]\d* failures",
        r"^Found [1-9]\d* (?:errors?|diagnostics?)\b|^✖ \d+ problems?|^[1-9]\d* issues:",
    ),
    # A build tool or a runner says that what it ran failed.
    Output.STEP_FAILED: any_of(
        r"^exit status [1-9]|^g?make(?:\[\d+\])?: \*\*\* |^npm (?:ERR!|error) |ELIFECYCLE|^CMake Error",
        "^BUILD FAILED|BUILD FAILURE|^FAILURE: Build failed",
    ),
    # Some program reports an error, which may be just what a test of that program set out to see.
    Output.ERROR: any_of(
        r"^(?:error|fatal|FATAL|ERROR|E): |^Error: [A-Z]|^[\w./-]+: error: ",
        "^(?:[Uu]nknown (?:option|flag|command|shorthand)|flag provided but not defined)",
        r"^[^ \n][^\n]*: No such file or directory(?: \(os error 2\))?$",
    ),
    # The harness wrote the status into the text, and the log has no field for it.
    Output.BAD_STATUS: any_of(
        _OPENING + r"(?:Exit code:? |Command failed with exit code )[1-9]|\A<returncode>[1-9]",
        r"^Process exited with code [1-9]|^\[[\w ]+ with exit code [1-9]",
    ),
    # A script that prints each status is exercising a program, errors and all.
    Output.PRINTS_STATUS: any_of(r"\b(?:exit|rc|EXIT|RC)(?:[ _]code)?(?:=|: )\d|\[exit \d"),
    # An installer that had to retry says what went wrong, and then this.
    Output.RECOVERED: any_of("^Successfully installed "),
}

# An output that the log does not flag as failed is read only if it holds one of these. `_` stands for a space.
# Keep them to 100: past that, the search changes its method and takes three times as long.
_HINT_LIST = """
    rror: rror[ Error_ npm_err ERR! ERROR FATAL fatal: FAIL _fail (fail) not_ok AssertionError Exception Traceback
    panic ion_fault core_dump Node.js_v error_TS undefined_ref Found_ _problem _issues: Failures: .go:
    Failed_to exit_status ***_ ELIFE Exit_code code_1 code_2 code>1 _collection conftest o_such ot_found annot_ an't_
    ould_not ouldn't nvalid_ nknown_ nrecogni illegal_op sh:_ sed:_ git:_ grep:_ (eval): _a_directory File_exists
    missing_op syntax_err o_module not_inst not_recog nable_to running_ >running< new_output timed_out /o_timeout
    denied permitted emporar not_known onnection_re nreachable route_to ertificate ECONN ENOTF space_left ead-only_f
    put_error open_files of_memory already_in Killed ate_limit many_requests Many_Requests uota_exc Unavail Gateway
    HTTP_4 gh_auth sudo: -managed Forbidden n't_want_to Sibling by_user by_the_user ejected nterrupted [Your_command
"""
_HINTS = [hint.replace("_", " ") for hint in _HINT_LIST.split()]

_HEAD_CHARACTERS, _TAIL_CHARACTERS = 2000, 3000
TERMINAL_CODES = r"\x1b\[[0-9;?]*[A-Za-z]|\r"
# Lines that `grep -n` or `cat -n` quotes from a file.
_QUOTED_LINES = r"(?m)^(?:(?:[0-9A-Za-z_./-]*/[0-9A-Za-z_.-]+[:-])?[0-9]+[:-][ \t][ \t]| +[0-9]+\t)[^\n]*"


def annotate_outputs(events: pl.DataFrame) -> pl.Series:
    """`shell_output`: the `Output` flags of a result that may tell of trouble, and null for every other event."""
    flagged = (pl.col("exit_code") != 0).fill_null(False) | is_set("is_error")
    hinted = pl.col("output").str.contains_any(_HINTS)
    suspect = events.select(IS_RESULT & (flagged | hinted)).to_series()
    return where(suspect, events["output"], _read_edges).alias("shell_output")


def _read_edges(outputs: pl.Series) -> pl.Series:
    """Trouble shows as a command starts or ends, so the middle of a long output is left unread."""
    return once_each(edges(outputs, _HEAD_CHARACTERS, _TAIL_CHARACTERS, "\n…"), _read)


def _read(outputs: pl.Series) -> pl.Series:
    rows = outputs.str.contains(r"[\x1b\r]").arg_true()
    plain = outputs.clone().scatter(rows, outputs.gather(rows).str.replace_all(TERMINAL_CODES, ""))
    texts = plain.str.replace_all(_QUOTED_LINES, "")
    # One pass for each pattern: joined, they overflow the engine's cache and run at a tenth of the speed.
    tests = {flag: pl.col("text").str.contains(f"(?m){pattern}") for flag, pattern in WORDINGS.items()}
    return flags_of(texts.to_frame("text"), tests)
