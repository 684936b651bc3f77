- insert:
    - id: reconcile
      name: './reconcile-hook.mjs'
      disabled: !!js "!process.getBuiltinModule('fs').existsSync(new URL('./reconcile-hook.mjs', baseUrl))"
