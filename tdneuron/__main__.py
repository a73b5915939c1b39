from tdneuron.cli import main

main(prog_name="tdneuron")
