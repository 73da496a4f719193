#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# `make compare` judges made-up figures as docs/testing.md says.
# threads: only

exec "${0%/*}/../../build/compare/verdict_test"
