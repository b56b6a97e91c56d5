from spamd.cli.main import main

raise SystemExit(main())
