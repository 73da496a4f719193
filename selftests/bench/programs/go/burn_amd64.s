// SPDX-License-Identifier: GPL-2.0-only

#include "textflag.h"

// The assembler drops its own NOP, so these are spelt as bytes.
#define NOPS_8 QUAD $0x9090909090909090
#define NOPS_40 NOPS_8; NOPS_8; NOPS_8; NOPS_8; NOPS_8
#define NOPS_240 NOPS_40; NOPS_40; NOPS_40; NOPS_40; NOPS_40; NOPS_40

// func nops(turns int64), at 250 instructions a turn
TEXT ·nops(SB), NOSPLIT, $0-8
	MOVQ turns+0(FP), AX
turn:
	NOPS_240
	NOPS_8
	DECQ AX
	JNZ turn
	RET
