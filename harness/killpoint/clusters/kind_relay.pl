# Runs in a kind node, and passes what pods send to the API's Service through standard input and output.
# It ends with its input. Every Debian has perl-base, and so has every node image.
#
#     kind_relay.pl NODE_ADDRESS SERVICE_ADDRESS
#
# A message is a line "VERB CONNECTION LENGTH", and then that many bytes.
use strict;
use IO::Select;
use IO::Socket::INET;

my ($node, $service) = @ARGV;
my (%sockets, %unsent, %closing, %talked, $count, $input, $was_busy);
$SIG{PIPE} = 'IGNORE';
$| = 1;

sub slurp { open(my $file, '<', shift) or return ''; local $/; return <$file> // '' }

sub report { print "$_[0] $_[1] ", length($_[2] // ''), "\n", $_[2] // '' }

# The folder in /proc, the pod's UID and the container's id, of each process of a pod.
sub processes {
    return map { slurp("$_/cgroup") =~ /pod([\da-f_-]{36})\S*?([\da-f]{64})/ ? [$_, $1, $2] : () } glob("/proc/[0-9]*");
}

# A pod's containers share its address and its token, so only the socket tells whose connection it is.
sub origin {
    my ($socket) = @_;
    my ($address, $packed, $port) = ($socket->peerhost, $socket->peeraddr, $socket->peerport);
    return '' if !$port;
    my $end = sprintf('%08X:%04X', unpack('L', $packed), $port);
    my @near = grep { slurp("$_->[0]/net/fib_trie") =~ /-- \Q$address\E\n\s+\/32 host LOCAL/ } processes();
    for my $table (@near ? qw(tcp tcp6) x 3 : ()) {  # a read can miss a line while the table changes
        my ($inode) = slurp("$near[0][0]/net/$table") =~ /: \w*$end \w+:01BB(?: +\S+){6} +([1-9]\d*)/ or next;
        for (@near) {
            my ($folder, $pod, $id) = @$_;
            next if !grep { readlink($_) eq "socket:[$inode]" } glob("$folder/fd/*");
            my $spec = slurp("/run/containerd/io.containerd.runtime.v2.task/k8s.io/$id/config.json");
            my ($name) = $spec =~ /"io\.kubernetes\.cri\.container-name": *"([^"]+)"/ or next;
            $talked{$id} = 1;
            return join(' ', $pod =~ tr/_/-/r, $name, $id);
        }
    }
    return '';
}

sub report_busy {
    my @busy = grep { $talked{$_->[2]} && grep { slurp($_) =~ /\) [RD] / } glob("$_->[0]/task/*/stat") } processes();
    my $ids = join(' ', map { $_->[2] } @busy);
    report('busy', 0, $was_busy = $ids) if $ids ne $was_busy;
}

sub hang_up { delete $_->{$_[0]} for \%sockets, \%unsent, \%closing }

my $server = IO::Socket::INET->new(LocalAddr => $node, Listen => 128, Blocking => 0) or die "cannot listen: $!\n";
my $rule = "-d $service -p tcp --dport 443 -j DNAT --to-destination $node:" . $server->sockport;
my @chains;
END { system("iptables -w -t nat -D $_ $rule") for @chains }

# kube-proxy puts its own rule first, but only once.
for (my $tries = 0; `iptables-save -t nat` !~ /-A PREROUTING .*KUBE-SERVICES/; $tries++) {
    die "kube-proxy has made no iptables rules\n" if $tries > 240;
    select(undef, undef, undef, 0.25);
}
for (qw(PREROUTING OUTPUT)) {  # the second is for pods with hostNetwork
    system("iptables -w -t nat -I $_ $rule") == 0 or die "iptables refused the rule\n";
    push(@chains, $_);
}
report('ready', 0);

my $looked = 0;
while (1) {
    my $readers = IO::Select->new(\*STDIN, $server, values %sockets);
    my $writers = IO::Select->new(map { $sockets{$_} } grep { length $unsent{$_} } keys %sockets);
    my ($readable) = IO::Select->select($readers, $writers, undef, 0.1);
    my %can_read = map { fileno($_) => 1 } @{$readable // []};
    if ($can_read{0}) {
        sysread(STDIN, $input, 1 << 16, length $input) or last;
        while ($input =~ /^(\w+) (\d+) (\d+)\n/ && length $input >= $+[0] + $3) {
            my ($verb, $number, $data) = ($1, $2, substr($input, $+[0], $3));
            substr($input, 0, $+[0] + length $data, '');
            next if !$sockets{$number};
            $unsent{$number} .= $data;
            $closing{$number} = 1 if $verb eq 'close';
        }
    }
    for my $number (keys %sockets) {
        my $socket = $sockets{$number};
        substr($unsent{$number}, 0, syswrite($socket, $unsent{$number}) // 0, '') if length $unsent{$number};
        if ($can_read{fileno $socket}) {
            my $size = sysread($socket, my $data, 1 << 16);
            report($size ? 'data' : 'close', $number, $data);
            hang_up($number) if !$size;
        }
        hang_up($number) if $closing{$number} && !length $unsent{$number};
    }
    if ($can_read{fileno $server} and my $socket = $server->accept) {
        $socket->blocking(0);
        setsockopt($socket, Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1);
        $sockets{++$count} = $socket;
        report('open', $count, origin($socket));
    }
    my ($now) = slurp('/proc/uptime') =~ /(\S+)/;
    ($looked = $now, report_busy()) if %talked && $now - $looked >= 0.1;
}
