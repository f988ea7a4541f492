/* The way in for audit records. bin/sbx-audit/intake.c describes its lines. */
#pragma once

#include "lib/conn.h"

/* Connects, starting sbx-audit if need be. Its answers come to ops->text. */
struct sbx_conn *sbx_intake_open(const struct sbx_conn_ops *ops, struct sbx_error *err);
