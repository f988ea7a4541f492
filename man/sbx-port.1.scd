sbx-port(1)

# NAME

sbx-port - reach a server inside a computer

# SYNOPSIS

*sbx-port* _ID_ _PORT_ [_LOCAL-PORT_]++
*sbx-port* *-W* _ID_ _PORT_

# DESCRIPTION

Listens on 127.0.0.1, at _LOCAL-PORT_ or else at a free port, prints that
address, and carries each connection to _PORT_ on the computer's loopback:
127.0.0.1, or ::1 if that refuses. It runs until it is killed, and its
connections end with it.

Each connection is a *port.connect* call, authorized and recorded. The computer
needs the capability *port*. At its start *sbx-port* only checks that it is
allowed, so the server need not be listening yet.

# OPTIONS

*-W*, *--stdio*
	Do not listen: carry one connection on standard input and output.

*--socket*
	The same for the socket that standard input is, as from *inetd*(8).

# EXIT STATUS

As in *sbx*(7). While it listens, a connection that fails is reported and
closed, and does not end it.

# LIMITS

TCP only, and only into the computer. *Any user of this machine* can connect to
the local port, and gets through with your rights; *-W* opens no port. Each
connection takes one process here.

# FILES

None but the router's socket; see *sbx*(7).

# EXAMPLES

Start a server inside, wait for it, and talk to it:

```
$ id=$(sbx-spawn create)
$ sbx-exec "$id" -- sh -c 'socat TCP-LISTEN:80,fork EXEC:rev &
>   until ss -ltn | grep -q :80; do sleep 0.1; done'
$ echo olleh | sbx-port -W "$id" 80
hello
```

# SEE ALSO

*sbx*(7), *sbx-exec*(1)
