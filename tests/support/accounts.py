"""Lines that name a user or an address, some of them twice. «…» marks what must go."""

USERS = [
    "sshd[24200]: Invalid user «mvogel» from 10.0.3.7",
    "sshd[24200]: Failed password for invalid user «k.okafor» from 10.0.3.7 port 38926 ssh2",
    "sshd[24200]: Accepted publickey for «fztu» from 10.0.3.7 port 49116 ssh2",
    "sshd[24200]: Disconnected from authenticating user «tb42» 10.0.3.7 port 4242 [preauth]",
    "sshd[24200]: Too many authentication failures for «mvogel» [preauth]",
    "sshd[24200]: User «mvogel» from 10.0.3.7 not allowed because not listed in AllowUsers",
    "pam_unix(sshd:auth): authentication failure; logname= uid=0 ruser= rhost=gpu7  user=«tb42»",
    "pam_unix(su:session): session opened for user root(uid=0) by «mvogel»(uid=1000)",
    "sudo:   «mvogel» : TTY=pts/0 ; PWD=/srv/«mvogel»/x ; USER=root ; COMMAND=/bin/ls",
    "CRON[81]: («tb42») CMD (run-parts /etc/cron.hourly)",
    'type=USER_LOGIN msg=audit(1.5:7): op=login acct="«mvogel»" res=failed',
    "Access denied for user '«mvogel»'@'localhost'",
    '10.0.3.7 - «mvogel» [14/Mar/2025:09:26:53 +0000] "GET /~«mvogel»/ HTTP/1.1" 200 5',
    '{"user": "«CORP\\\\tb42»", "host": "«tb42»-laptop"}',
    "Jan 14 09:26:53 «jans»-macbook login: user=«jan» in «Jan»Backup, not in Trojan",
    r"loading C:\Users\«drew»\x",
    r"loading c:\users\«nancy»\x.onnx for \\nas\«nancy»",
    r'open "D:\Users\«tom»\b.txt" failed',
    r'{"path": "C:\\Users\\«ralph»\\x"}',
    "/home/«okafor»/run on «okafor».example.net, copy in /scratch/«OKAFOR»_old",
    "imap: LOGIN FAILED, user=«user@example.org»",
    "sent to «marta.vogel@example.org» in /srv/«vogel_marta» as «mvogel»",
]
ADDRESSES = [
    "host-«187-141-143-180».example.net [«187.141.143.180»]",
    "«180.143.141.187».in-addr.arpa for «187.141.143.180»",
    "«85.14.2.117» is dsl«085014002117».example.net",
    "«85.14.2.117» is «117-002-014-085».dyn.example.net",
    "«85.14.2.117» is p«550E0275».dip0.example.de or «0x550e0275» or «1426981493»",
    "«85.214.132.117» is cpe-«132-117».example.net, after 132117 bytes",
    "«2a02:8108:9c0::7f» is «2a02-8108-09c0-0000-0000-0000-0000-007f».example.net",
    "link up on eth0:«2a02:8108:9c0:8:c6b3:1ff:fe11:4670»",
    "rhost=ec2-«52-80-34-196».eu-west-1.compute.example.com",
    "connect from c«73-162-9-44».hsd1.example.net",
]
OTHERS = [
    "call «+44 20 7946 0958» as «02079460958»",
    "read «/data/u/7731a.jpg» into cache:«7731a.jpg»",
    "password=«hunter22» in dsn app/«hunter22»/db",
]
NOBODY = [
    "Server environment:user.name=zookeeper",
    "Client environment:user.name=kafka",
    '{"username": "svc-inference", "user": "_spotlight", "account": "GPU7$"}',
    "sshd[24200]: Failed password for root from 10.0.3.7 port 38926 ssh2",
    "pam_unix(sshd:auth): check pass; user unknown",
    "session closed for user postgres",
    "Received disconnect from 10.0.3.7: 11: Closed due to user request. [preauth]",
    "waiting for user input before the user interface starts",
    "cpu user=12.5 system=3.1 user_agent=curl user=1000",
    "node ip-10-0-3-7.ec2.example.com wrote backup-25-03-14-09.tar.gz",
    " 24  [17, 20, 23]  1  229245  models.yolo.Detect  [80, [[10, 13, 16, 30, 33, 23], "
    "[30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]], [128, 256, 512]]",
    "Segment [3, [[12, 16, 19, 36, 40, 28], [36, 75, 76, 55, 72, 146]], 32, 256, [256, 512, 1024]]",
]
