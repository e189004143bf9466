from perfcamp.orchestrator.cli import main

main()
