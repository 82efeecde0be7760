from profdb.cli import main

main()
