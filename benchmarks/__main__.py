from benchmarks import migration

for benchmark in (migration,):
    benchmark.main()
    print()
