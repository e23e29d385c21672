from mgface_edge.cli.main import main

main()
