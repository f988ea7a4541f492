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
:  2.90 ms
:  ssh 8.77 ms
:  0.331
:  <= 0.25, missed
|  idle computer
:  0.375 MB
:  docker 3.39 MB
:  0.111
:  <= 0.333
|  sbx-run true
:  10.7 ms
:  crun 12.2 ms
:  0.880
:  <= 0.5, missed
|  sbx-run true
:  10.7 ms
:  bubblewrap 5.89 ms
:  1.82
:  none
|  sbx-run true
:  10.7 ms
:  true 0.688 ms
:  15.6
:  none

# METHOD

```
sudo make bench                      # all rows
sudo make bench BENCH="start exec"   # some
```

_tests/bench/run_ measures sbx and its peers in turn, in one run and one jail,
and prints the median of the rounds. Times drift between machines and between
runs, so compare only ratios. The services are already running, with the default
template and settings: authorization, the audit, seccomp and limits are on, and
there is no policy file. The top of that script lists the packages that it
needs; a missing peer is skipped.

*start*
	The wall time of *sbx-run --warmpool none -- true*; 7 rounds of 50 runs,
	by hyperfine. It ends when the client exits, while the computer's removal
	goes on beside the next run. crun has memory and process limits in
	cgroups. bubblewrap has no limits and no writable root.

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

# SEE ALSO

*sbx*(7), *sbx-hacking*(7)
