# Only Go and make are needed for build and test. The other targets install their tools with scripts/tool.sh.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BENCH_DATA ?= .cache/bench
tool = $$(scripts/tool.sh $(1))

.PHONY: build test test-minio test-tables test-spark test-kubernetes test-image test-dist test-wheel lint fuzz bench-logs bench bench-features bench-questions bench-text bench-steps bench-nights minio-demo dist wheel clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/batch ./cmd/batch

# The race detector needs cgo and a C compiler.
test:
	go test -timeout 30m $(if $(filter 1,$(shell go env CGO_ENABLED)),-race) ./...

test-minio:
	bin=$(call tool,minio) && MCBATCH_TEST_MINIO=$$bin/minio go test ./internal/storage ./reader ./pipeline ./cmd/batch

test-tables:
	delta=$(call tool,delta) && iceberg=$(call tool,iceberg) && \
		MCBATCH_DELTA_PYTHON=$$delta/python MCBATCH_ICEBERG_PYTHON=$$iceberg/python go test ./cmd/batch -run TestTablesOfRealWriters

test-spark: build
	deploy/spark/test.sh

test-kubernetes:
	deploy/kubernetes/test.sh

test-image:
	deploy/image/test.sh

test-dist: dist
	scripts/test-dist.sh

test-wheel: wheel
	scripts/test-wheel.sh

lint:
	go vet ./...
	$(call tool,lint)/golangci-lint run
	$(call tool,python)/ruff check
	$(call tool,python)/ruff format --check
	$(call tool,python)/mypy

fuzz:
	scripts/fuzz.sh

bench-logs:
	$(call tool,python)/python bench/workloads.py $(BENCH_DATA)

bench: build bench-logs
	$(call tool,python)/python bench/compare.py bin/batch $(BENCH_DATA) $(ARGS)

bench-features: build
	CGO_ENABLED=0 go build -o bin/library ./bench/library
	$(call tool,python)/python bench/features.py bin $(BENCH_DATA)-features $(ARGS)

bench-questions: build bench-logs
	$(call tool,python)/python bench/questions.py bin/batch $(BENCH_DATA)/sessions $(ARGS)

bench-text: build bench-logs
	$(call tool,python)/python bench/text.py bin/batch $(BENCH_DATA) $(ARGS)

bench-nights: build
	$(call tool,python)/python bench/nights.py bin/batch --minio $(call tool,minio)/minio $(ARGS)

bench-steps: build
	$(call tool,python)/python bench/steps.py bin/batch $(BENCH_DATA)-steps $(ARGS)

minio-demo: build
	scripts/minio-demo.sh

dist:
	scripts/dist.sh $(VERSION)

wheel: dist
	scripts/wheel.sh $(VERSION)

clean:
	rm -rf bin dist .cache
