# SPDX-License-Identifier: GPL-2.0-only

.PHONY: model
model: ## Check a model of the scheduler with Spin, and that breaking it is noticed
	@selftests/model/check.sh
