from agentvisor.cli import main

main(prog_name="agentvisor")
