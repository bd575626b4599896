"""The patterns, lists and checks that the gate's text rules and the logging filter share."""

from collections.abc import Iterable

# \b would miss values that touch Chinese characters or underscores.
LEFT = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
RIGHT = r"(?![A-Za-z0-9])"
# Around a number that is not part of a decimal fraction, a version or a UUID.
NUMBER_LEFT = rf"{LEFT}(?<!\d[.-])(?<![0-9a-f]{{4}}-)"
NUMBER_RIGHT = rf"{RIGHT}(?![.-]\d)"
# Before a label, which may also start inside a camelCase name or after an escaped line break.
LABEL_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?![A-Za-z])|(?<=\\[nrt]))"

# Visa, Mastercard, Mir, American Express, Diners Club, JCB, Discover and UnionPay.
ISSUED_CARD = (
    r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7]|35|6[045])\d{14}|3[47]\d{13}|3[068]\d{12}"
    r"|(?:2131|1800)\d{11}|62\d{14,17}"
)
CHINESE_MOBILE = r"1[3-9]\d{9}"
# The start of a private, loopback, link-local, carrier or multicast address.
LOCAL_IPV4 = (
    r"(?:0|10|127|22[4-9]|2[3-5]\d|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])"
    r"|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
)

# The accounts that Unix systems come with, and those that servers' packages run under.
_DAEMONS = (
    r"daemon|bin|sys|sync|games|man|lp|mail|news|uucp|proxy|backup|list|irc|gnats|adm|halt|shutdown"
    r"|operator|ftp|sshd?|ntp|chrony|dbus|messagebus|polkitd|syslog|rpc|rpcuser|nfsnobody|named|bind"
    r"|avahi|cups|gdm|lightdm|postfix|postmaster|smmsp|exim|dovecot|squid|apache|httpd|nginx"
    r"|caddy|haproxy|tomcat|jetty|jboss|wildfly|mysql|mariadb|mssql|oracle|mongod|mongodb|redis"
    r"|memcached?|couchdb|clickhouse|influxdb|neo4j|elastic(?:search)?|opensearch|kibana|logstash"
    r"|solr|rabbitmq|activemq|kafka|zookeeper|etcd|consul|vault|minio|ceph|hdfs|yarn|mapred|hbase"
    r"|hive|flink|flume|nifi|trino|presto|slurm|munge|nagios|zabbix|grafana|prometheus|telegraf"
    r"|ansible|puppet|gitlab|gitea|ollama|vllm|mlflow|localsystem|(?:local|network) ?service"
)
# User names that container images, CI services and examples use, and that name nobody.
SERVICE_ACCOUNTS = (
    r"(?i:root|runner(?:admin)?|ubuntu|debian|centos|ec2-user|azureuser|admin(?:istrator)?|users?"
    r"|username|user_?name|your_?(?:user_?)?name|name|me|you|app(?:user)?|jovyan|vscode|codespace"
    r"|node|docker|jenkins|circleci|travis|gitlab-runner|vsts(?:_azpcontainer)?|cloudtest|buildbot"
    r"|build(?:er)?|ci|conda|task_\d+|vagrant|pi|nvidia|jetson|triton(?:-server)?|model-server"
    r"|sagemaker-user|jupyter|kaggle|colab|aistudio|ma-user|ray|airflow|hadoop|spark|linuxbrew|git"
    r"|www(?:-data)?|nobody|nonroot|guest|shared|public|default|all|test|dev(?:eloper)?|demo|system"
    r"|service|worker|work(?:space)?|data(?:sets?)?|models?|site|postgres|onnxruntimedev"
    r"|containeradministrator|containeruser|assistant|bot|unknown|anonymous|x+)[_-]?\d{0,9}"
)
# For logs and home folders. In a table of users, `kafka` is more likely someone's handle.
DAEMON_ACCOUNTS = rf"{SERVICE_ACCOUNTS}|(?i:{_DAEMONS})[_-]?\d{{0,9}}"
# For logs: also macOS's daemons, Windows' machines, and accounts that say what they are.
PROGRAM_ACCOUNTS = (
    rf"{DAEMON_ACCOUNTS}|_[a-z]+|[\w-]+\$"
    r"|(?i:(?:svc|systemd)[_.-][\w.-]+|[\w.-]+[_.-](?:svc|service|daemon|bot))"
)

API_TOKEN = (
    r"A[KS]IA[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,20}|AIza[\w-]{35}|"
    r"(?:gh[pousr]|hf|npm)_[A-Za-z0-9]{30,}"
    r"|(?:github_pat_|glpat-|xox[abprs]-|[sr]k_live_|nvapi-|pypi-AgE)[\w-]{20,}"
    r"|sk-(?=[\w-]{0,40}[A-Za-z0-9]{20})[\w-]{20,}|eyJ[\w-]{8,200}\.eyJ[\w-]{8,}(?:\.[\w-]*)?"
)
PASSWORD_LABELS = "password|passwd|passphrase|密码|口令"
KEY_LABELS = (
    "(?:api|secret|access|private) key|(?:access|auth|api|refresh|session) token|secret|密钥"
)


def label_pattern(labels: str) -> str:
    """A pattern from alternatives in lower case, in which a space is any separator or none."""
    return "(?:" + labels.replace(" ", "[ _.-]?") + ")"


def merged(stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The stretches in order, with those that overlap or touch joined."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def is_round_number(digits: str) -> bool:
    """Whether it is a multiple of a million or of the page size, as counts of bytes often are."""
    return int(digits) % 4096 == 0 or int(digits) % 10**6 == 0


def looks_like_version(ipv4: str) -> bool:
    """Whether the address's numbers are as small as a version's, such as 8.6.1.6."""
    first, second, third, _ = map(int, ipv4.split("."))
    return first <= 30 and second <= 30 and third <= 99
