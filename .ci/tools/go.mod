module github.com/tandem/tandem/ci

go 1.26.2

require (
	golang.org/x/exp v0.0.0-20250620022241-b7579e27df2b
	golang.org/x/mod v0.44.0
)

require (
	golang.org/x/tools v0.54.0 // indirect
	golang.org/x/tools/go/packages/packagestest v0.1.1-deprecated // indirect
)

tool (
	github.com/tandem/tandem/ci/api
	github.com/tandem/tandem/ci/modzip
)
