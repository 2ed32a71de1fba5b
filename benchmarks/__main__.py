from benchmarks import drain, migration, survey

for benchmark in (migration, survey, drain):
    benchmark.main()
    print()
