/* A computer's network, as its provider, its sbx-devd and sbx-egressd all know it. */
#pragma once

/* In 198.18.0.0/15: the computer itself, its name server, and the stand-ins for names. */
#define SBX_GUEST_ADDRESS 0xc6120001U
#define SBX_GUEST_RESOLVER 0xc6120002U
#define SBX_GUEST_RESOLVER_TEXT "198.18.0.2"
#define SBX_STAND_IN_FIRST 0xc6120100U
#define SBX_STAND_IN_COUNT 0x1fe00U

/* On 127.0.0.1, above the ephemeral ports: the plain proxy, and where TCP and DNS are sent. */
#define SBX_GUEST_PORT 61080
#define SBX_GUEST_PROXY "http://127.0.0.1:61080"

/* Chromium's debugging port. It is one that Chromium lets no page connect to. */
#define SBX_GUEST_CDP_PORT 6566
