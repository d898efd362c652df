-- A user at the keyboard. It runs as a coroutine, so that Neovim's own loop handles the keys.

local function wait_for(what, condition, meanwhile)
  local thread = coroutine.running()
  for try = 1, 3000 do
    if condition() then return end
    if meanwhile and try % 100 == 0 then meanwhile() end
    vim.defer_fn(function() coroutine.resume(thread) end, 20)
    coroutine.yield()
  end
  error('never saw ' .. what .. ' in:\n' .. table.concat(vim.fn.getline(1, '$'), '\n'))
end

-- The text that is drawn in the buffer without being part of it.
local function ghost(namespace)
  local text, id = '', vim.api.nvim_get_namespaces()[namespace]
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, id, 0, -1, { details = true })) do
    for _, line in ipairs({ mark[4].virt_text or {}, unpack(mark[4].virt_lines or {}) }) do
      for _, piece in ipairs(line) do text = text .. piece[1] end
    end
  end
  return text
end

local function press(keys, line, wanted)
  vim.api.nvim_input(keys)
  wait_for(wanted, function() return vim.fn.getline(line) == wanted end)
end

local progress = {}
vim.api.nvim_create_autocmd('LspProgress', {
  callback = function(event)
    local value = event.data.params.value
    progress[value.title .. ' ' .. value.kind] = value.message or ''
  end,
})

local function work()
  wait_for('indexing end', function() return progress['Indexing end'] end)
  assert(progress['Indexing begin'] and progress['Indexing end']:find('4 files indexed'))

  press('GA:', 3, "    if '😀' in name:")
  local function is_offered() return ghost('nvim.lsp.inline_completion') == '        return name' end
  wait_for('a completion', is_offered, function() vim.api.nvim_input('<Esc>A') end)
  press('<Tab>', 4, '        return name')

  press('<Esc>gg0f(lcwwhi<BS>o<Esc>', 1, 'def hello(who):')
  wait_for('a next edit', function() return ghost('ibeam') == 'whowhowhowho' end)
  press('<Tab>', 4, '        return who')
  vim.cmd('write | edit show.py')

  wait_for('the server', function() return vim.lsp.get_clients({ bufnr = 0 })[1] end)
  press('cwlog.info<Esc>', 1, 'log.info(first)')
  vim.ui.select = function(actions, _, choose)
    assert(actions[1].action.title == 'Next edit: print → log.info on line 2')
    choose(actions[1])
  end
  press('gra', 2, 'log.info(second)')
  vim.cmd('write')

  local client = vim.lsp.get_clients({ name = 'ibeam' })[1]
  local function next_edit()
    local at = vim.lsp.util.make_position_params(0, client.offset_encoding)
    return client:request_sync('ibeam/nextEdit', at, 60000, 0).result
  end
  press('gg$i, 1<Esc>', 1, 'log.info(first, 1)')
  assert(next_edit())
  vim.cmd('IbeamSnooze')
  assert(not next_edit())
end

vim.schedule(coroutine.wrap(function()
  local is_fine, failure = pcall(work)
  io.stderr:write(failure or '')
  vim.cmd(is_fine and 'qall!' or 'cquit')
end))
