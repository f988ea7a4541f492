sbx-performance(7)

# NAME

sbx-performance - what sbx costs, and how that is measured

# FIGURES

Machine: AMD EPYC, 2 cores, 24 GiB, Linux 7.3.0-fc-v793, cgroup v1; a virtual machine.

[< *Work*
:] *sbx*
:[ *Peer*
:] *Ratio*
:[ *Target*
|  1 GiB into sbx-exec
:  1184 MiB/s
:  ssh 473 MiB/s
:  2.51
:  >= 2
|  1 GiB out of sbx-exec
:  1090 MiB/s
:  ssh 374 MiB/s
:  2.91
:  >= 2
|  1 GiB in by sbx-cp
:  983 MiB/s
:  ssh 343 MiB/s
:  2.87
:  >= 2
|  1 GiB out by sbx-cp
:  500 MiB/s
:  ssh 273 MiB/s
:  1.83
:  >= 2, missed
|  1 GiB, peak RSS of client
:  3.46 MiB
:  64MiB 3.40 MiB
:  1.02
:  <= 1.25
|  1 GiB, peak RSS of services
:  32.7 MiB
:  64MiB 32.1 MiB
:  1.02
:  <= 1.25
|  file.stat, round trip
:  0.149 ms
:  true 0.588 ms
:  0.254
:  <= 0.3
|  file.stat, pipelined
:  27676 calls/s
:  -
:  -
:  >= 20000
|  one tunnel
:  2156 MiB/s
:  squid 1453 MiB/s
:  1.48
:  >= 2, missed
|  one tunnel
:  2156 MiB/s
:  tinyproxy 484 MiB/s
:  4.45
:  none
|  one tunnel
:  2156 MiB/s
:  direct 3350 MiB/s
:  0.644
:  none
|  one tunnel, CPU per GiB
:  205 ms
:  squid 595 ms
:  0.345
:  <= 0.333, missed
|  short tunnels
:  10609 /s
:  squid 4224 /s
:  2.51
:  >= 2
|  short tunnels
:  10609 /s
:  tinyproxy 1785 /s
:  5.94
:  none
|  each of 9850 idle tunnels
:  0.493 kB
:  -
:  -
:  <= 2
|  each of 9850 idle tunnels
:  0.493 kB
:  squid 32.3 kB
:  0.015
:  none
|  transparent, one tunnel
:  2008 MiB/s
:  CONNECT 2138 MiB/s
:  0.939
:  >= 1, missed
|  transparent, short tunnels
:  11790 /s
:  CONNECT 10734 /s
:  1.10
:  >= 1
|  sbx-exec true
:  3.64 ms
:  ssh 11.3 ms
:  0.323
:  <= 0.25, missed
|  idle computer
:  0.431 MB
:  docker 3.38 MB
:  0.127
:  <= 0.333
|  sbx-run true, cold
:  12.1 ms
:  crun 16.7 ms
:  0.724
:  <= 0.5, missed
|  sbx-run true, cold
:  12.1 ms
:  bubblewrap 6.45 ms
:  1.88
:  none
|  sbx-run true, cold
:  12.1 ms
:  true 0.807 ms
:  15.0
:  none
|  sbx-run true, warm
:  6.19 ms
:  bubblewrap 7.35 ms
:  0.842
:  <= 0.5, missed
|  sbx-run true, back to back
:  10.5 ms
:  bubblewrap 6.45 ms
:  1.63
:  none
|  100 cold at once
:  760 ms
:  crun 620 ms
:  1.23
:  <= 0.5, missed
|  each of 1000 idle
:  0.819 MB
:  -
:  -
:  <= 1.2
|  start of the last of 1000
:  3.66 ms
:  first 2.90 ms
:  1.26
:  <= 1.5
|  their CPU, a minute
:  0.200 ms
:  -
:  -
:  <= 1
|  fork, 10 MB in 10 files
:  37.0 ms
:  -
:  -
:  <= 50
|  fork, 10 MB in 1024 files
:  80.9 ms
:  -
:  -
:  <= 50, missed
|  snapshot, 10 MB in 10 files
:  33.7 ms
:  -
:  -
:  none
|  pull and unpack 376 MiB
:  1180 ms
:  podman 4777 ms
:  0.247
:  <= 0.5
|  snapshot of getpass
:  21.6 ms
:  agent-browser 37.2 ms
:  0.581
:  <= 0.5, missed
|  its size
:  5.41 kB
:  playwright 13.1 kB
:  0.411
:  <= 0.5
|  snapshot of json
:  41.8 ms
:  agent-browser 180 ms
:  0.232
:  <= 0.5
|  its size
:  38.7 kB
:  playwright 95.7 kB
:  0.404
:  <= 0.5
|  snapshot of stdtypes
:  202 ms
:  playwright 871 ms
:  0.231
:  <= 0.333
|  its size
:  255 kB
:  playwright 647 kB
:  0.394
:  <= 0.5
|  snapshot of whatsnew
:  65.1 ms
:  agent-browser 317 ms
:  0.205
:  <= 0.5
|  its size
:  95.0 kB
:  playwright 232 kB
:  0.410
:  <= 0.5
|  snapshot of index
:  85.2 ms
:  playwright 281 ms
:  0.303
:  <= 0.5
|  its size
:  103 kB
:  playwright 350 kB
:  0.293
:  <= 0.5
|  click
:  5.57 ms
:  agent-browser 16.4 ms
:  0.339
:  <= 0.5
|  type 20 keys
:  15.3 ms
:  playwright 54.9 ms
:  0.279
:  <= 0.5
|  first page, cold
:  215 ms
:  playwright 247 ms
:  0.872
:  <= 1
|  first page, from a pool
:  39.3 ms
:  -
:  -
:  <= 100
|  screencast
:  59.3 /s
:  -
:  -
:  >= 30
|  sbx-browser's peak memory
:  4.45 MiB
:  -
:  -
:  <= 20
|  100 MiB from the browser
:  39.6 MiB/s
:  direct 37.7 MiB/s
:  1.05
:  >= 0.9
|  16 MiB to the browser
:  23.8 MiB/s
:  direct 20.6 MiB/s
:  1.16
:  >= 0.9

# METHOD

```
sudo make bench                      # all rows
sudo make bench BENCH="start exec"   # some
```

_tests/bench/run_ measures sbx and its peers in turn, in one run and one jail,
and prints the median of the rounds. Times drift between machines and between
runs, and the table has rows from several, so compare only within a row. The services are already running, with the default
template and settings: authorization, the audit, seccomp and limits are on, and
there is no policy file. The top of that script lists the packages that it
needs; a missing peer is skipped.

*start*
	The wall time of *sbx-run --warmpool none -- true*; 7 rounds of 50 runs,
	by hyperfine. It ends when the client exits, while the computer's removal
	goes on beside the next run. crun has memory and process limits in
	cgroups. bubblewrap has no limits and no writable root. Warm is from the
	default pool, with a pause of 50 ms before each run of either contender;
	back to back there is none, and the pool runs dry. The 100 are started by
	xargs, and timed until the last has ended.

*many*
	1000 computers made one after another: the memory that the machine loses,
	the median *claimMs* of the first 50 and the last 50, and the processor time
	of all of sbx's processes in 20 idle seconds.

*fork*
	The command's wall time, 9 rounds, for a computer with one process, on an
	image of 1 GiB in 10000 files. A snapshot's includes syncing it to disk.

*image*
	Three gzip layers from docker-registry on loopback, into an empty store.
	sbx's time includes syncing them to disk.

*exec*
	The same for *true* on a running computer. ssh goes over an open master
	connection on loopback.

*calls*
	*file.stat* through the *sbx-route* filter, in 7 rounds: 2000 calls one at
	a time, against the time to start *true*, and 20000 pipelined.

*bulk*
	1 GiB each way, 3 rounds: zeros through a pipe, and a file of random
	bytes. ssh encrypts, and sbx has no need to. Peak memory is compared with
	sbx's own for 64 MiB, to show that it does not grow with the size.

*idle*
	The memory that the whole machine loses to each of 50 idle computers,
	the kernel's share and the services' growth included; 3 rounds. Docker's
	containers run *sleep*, without a network. *BENCH_COMPUTERS* sets the
	count.

*browser*
	Through the *sbx-route* filter, Playwright MCP with its wait after an action
	set to 0, and agent-browser's socket, all on one chromium-headless-shell;
	the peers have no sandbox. 5 rounds, each with a new browser, of one
	snapshot after loading each of five pages of Python's documentation, and ten
	clicks and typings. agent-browser sends no key events, so its typing is left
	out. The first page is timed from the create, or from the peer's first
	command; Playwright MCP's own start is not counted.

*egress*
	CONNECT tunnels by name to a server on loopback, through *sbx-egressd
	serve --listen* with a token; 5 rounds of 2 GiB through one, and of 8000
	short ones, 16 at a time. The client and the server share the cores with
	the proxy. Squid and tinyproxy have a password, an allowlist and a log;
	direct has no proxy. sbx's processor time and memory include
	*sbx-audit*'s, and memory is the processes' own, without the kernel's
	sockets. There are 10000 idle tunnels, or as many as the limit on open
	files allows. The transparent rows run inside a computer, against its
	plain proxy port.

*relay*
	One CDP message to or from puppeteer-core, through *sbx-cdprelay* and
	straight to the same Chromium from within the computer's network namespace;
	5 rounds. Both times include making and parsing the message.

# SEE ALSO

*sbx*(7), *sbx-hacking*(7)
