from psm_es.cli import main

main()
